// Package offering has the steps that Blueprints and SyncedResources share on their way into service and out of it.
package offering

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
)

// RetryInterval is how often an offer is retried while it waits for something that is not watched.
const RetryInterval = 15 * time.Second

// ReasonUnavailable is the reason of the error from Unavailable.
const ReasonUnavailable = "Unavailable"

// Stalled reports a problem that only an edit of the offer can fix.
func Stalled(reason string, err error) error {
	return runtime.StalledError{Reason: reason, Message: conditionMessage(err)}
}

// Unavailable reports that something which the offer needs is missing for now.
func Unavailable(err error) error {
	return runtime.RetryError{Reason: ReasonUnavailable, Message: conditionMessage(err), After: RetryInterval}
}

// conditionMessage puts a whole error on one line. Nothing is hidden, because tenants cannot read the provider workspace.
func conditionMessage(err error) string {
	return strings.ReplaceAll(err.Error(), "\n", "; ")
}

// ChooseBackend returns the wanted backend, or the only one if none is wanted.
func ChooseBackend(available []string, wanted string) (string, error) {
	switch {
	case slices.Contains(available, wanted):
		return wanted, nil
	case wanted != "":
		return "", fmt.Errorf("spec.backend: there is no %q; start the server with --backend %s=KUBECONFIG", wanted, wanted)
	case len(available) == 1:
		return available[0], nil
	case len(available) == 0:
		return "", errors.New("spec.backend: there is none; start the server with --backend NAME=KUBECONFIG")
	default:
		return "", fmt.Errorf("spec.backend: it must be one of %s", strings.Join(available, ", "))
	}
}

// LookUpKind finds a kind by discovery. where names the server in errors.
func LookUpKind(c client.Client, kind schema.GroupVersionKind, where string) (*meta.RESTMapping, error) {
	mapping, err := c.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("the kind %s of %s is unknown in %s", kind.Kind, kind.GroupVersion(), where)
	}
	return mapping, err
}

// UniqueClaims returns one claim for each resource, sorted, with all the verbs that any of its claims has.
func UniqueClaims(claims []publish.Claim) []publish.Claim {
	byResource := map[schema.GroupResource]publish.Claim{}
	for _, claim := range claims {
		key := schema.GroupResource{Group: claim.Group, Resource: claim.Resource}
		if earlier, isRepeated := byResource[key]; isRepeated {
			claim.Verbs = unionOfVerbs(earlier.Verbs, claim.Verbs)
		}
		byResource[key] = claim
	}
	return slices.SortedFunc(maps.Values(byResource), func(a, b publish.Claim) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Group, b.Group))
	})
}

// unionOfVerbs takes nil for all verbs.
func unionOfVerbs(a, b []string) []string {
	if a == nil || b == nil {
		return nil
	}
	return sets.List(sets.New(a...).Insert(b...))
}
