package publish

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/internal/workspace"
)

const eventsWarning = "the claim on events was left out: on a kcp without apis.kcp.io/v1alpha2 it makes the server rewrite every Event for ever"

var raceBackoff = wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.6, Jitter: 1}

func raced(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// applyExport edits the export as unstructured data, so that fields of a newer kcp survive.
func (p *publisher) applyExport(ctx context.Context) error {
	hasVerbs, err := workspace.HasV1alpha2(p.client)
	if err != nil {
		return err
	}
	version, claims := "v1alpha2", p.export.Claims
	if !hasVerbs {
		version = "v1alpha1"
		if claims = slices.DeleteFunc(slices.Clone(claims), Claim.onEvents); len(claims) < len(p.export.Claims) {
			p.result.Warnings = append(p.result.Warnings, eventsWarning)
		}
		for _, claim := range claims {
			if len(claim.Verbs) > 0 && !slices.Contains(claim.Verbs, "*") {
				p.result.Warnings = append(p.result.Warnings, fmt.Sprintf("the claim on %s asks for all verbs: a kcp without apis.kcp.io/v1alpha2 cannot limit them", claim.Resource))
			}
		}
	}
	return retry.OnError(raceBackoff, raced, func() error {
		live := &unstructured.Unstructured{}
		live.SetGroupVersionKind(schema.GroupVersionKind{Group: "apis.kcp.io", Version: version, Kind: "APIExport"})
		live.SetName(p.export.Name)
		getErr := p.client.Get(ctx, client.ObjectKeyFromObject(live), live)
		if client.IgnoreNotFound(getErr) != nil {
			return getErr
		}
		want := live.DeepCopy()
		err := p.merge(want, claims, hasVerbs)
		switch {
		case err != nil:
			return err
		case getErr != nil:
			err = p.client.Create(ctx, want)
		case reflect.DeepEqual(live, want):
			return nil
		default:
			err = p.client.Update(ctx, want)
		}
		p.result.Changed = p.result.Changed || err == nil
		return explainClaim(err, want)
	})
}

var needsIdentity = regexp.MustCompile(`permissionClaims\[(\d+)\]\.identityHash`)

// explainClaim names the claim that kcp refuses by its position.
func explainClaim(err error, export *unstructured.Unstructured) error {
	match := needsIdentity.FindStringSubmatch(fmt.Sprint(err))
	if match == nil {
		return err
	}
	claims, _, _ := unstructured.NestedSlice(export.Object, "spec", "permissionClaims")
	if i, _ := strconv.Atoi(match[1]); i < len(claims) {
		claim, _ := claims[i].(map[string]any)
		return fmt.Errorf("cannot claim %s, which is not built into kcp; check its spelling and group, or give the identity hash of the export that offers it", binding.Claim(claim).Resource())
	}
	return err
}

func (c Claim) onEvents() bool {
	return c.Resource == "events" && (c.Group == "" || c.Group == "events.k8s.io")
}

func (p *publisher) merge(export *unstructured.Unstructured, claims []Claim, v1alpha2 bool) error {
	if len(p.export.Labels) > 0 {
		labels := map[string]string{}
		maps.Copy(labels, export.GetLabels())
		maps.Copy(labels, p.export.Labels)
		export.SetLabels(labels)
	}
	var errs []error
	for _, s := range p.schemas {
		if v1alpha2 {
			entry := map[string]any{"group": s.Spec.Group, "name": s.Spec.Names.Plural, "schema": s.Name, "storage": map[string]any{"crd": map[string]any{}}}
			errs = append(errs, upsert(export, "resources", func(old map[string]any) (map[string]any, bool) {
				return entry, old["group"] == s.Spec.Group && old["name"] == s.Spec.Names.Plural
			}))
			continue
		}
		errs = append(errs, upsert(export, "latestResourceSchemas", func(old string) (string, bool) {
			_, resource, _ := strings.Cut(old, ".")
			return s.Name, resource == resourceOf(s)
		}))
	}
	for _, claim := range claims {
		errs = append(errs, upsert(export, "permissionClaims", func(old map[string]any) (map[string]any, bool) {
			same := binding.Claim(old).Resource() == schema.GroupResource{Group: claim.Group, Resource: claim.Resource}
			if !same {
				old = map[string]any{}
			}
			return claim.onto(old, v1alpha2), same
		}))
	}
	return errors.Join(errs...)
}

// onto writes the claim over a live entry, whose selectors stay.
func (c Claim) onto(entry map[string]any, v1alpha2 bool) map[string]any {
	entry["resource"] = c.Resource
	if c.Group != "" {
		entry["group"] = c.Group
	}
	if c.IdentityHash != "" {
		entry["identityHash"] = c.IdentityHash
	}
	switch {
	case v1alpha2 && len(c.Verbs) == 0:
		entry["verbs"] = []any{"*"}
	case v1alpha2:
		var verbs []any
		for _, verb := range slices.Compact(slices.Sorted(slices.Values(c.Verbs))) {
			verbs = append(verbs, verb)
		}
		entry["verbs"] = verbs
	case entry["resourceSelector"] == nil:
		entry["all"] = true
	}
	return entry
}

// upsert replaces the entry of the list spec.<field> that update recognises, or
// else appends what update makes of nothing.
func upsert[T string | map[string]any](export *unstructured.Unstructured, field string, update func(old T) (entry T, same bool)) error {
	list, _, err := unstructured.NestedSlice(export.Object, "spec", field)
	if err != nil {
		return err
	}
	for i, item := range list {
		old, _ := item.(T)
		if entry, same := update(old); same {
			list[i] = entry
			return unstructured.SetNestedSlice(export.Object, list, "spec", field)
		}
	}
	var nothing T
	entry, _ := update(nothing)
	return unstructured.SetNestedSlice(export.Object, append(list, entry), "spec", field)
}
