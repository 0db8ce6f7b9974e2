package publish

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

// missingIdentity matches kcp's refusal of a claim without an identity hash, and captures the claim's index.
var missingIdentity = regexp.MustCompile(`permissionClaims\[(\d+)\]\.identityHash`)

// resolveClaims drops the claims that would harm the server, and fills in missing identity hashes.
func (p *publisher) resolveClaims(ctx context.Context) error {
	hasV1alpha2, err := kcpclient.HasV1alpha2(p.workspace)
	if err != nil {
		return err
	}
	p.hasV1alpha2 = hasV1alpha2

	claims := slices.Clone(p.export.Claims)
	if !hasV1alpha2 && slices.ContainsFunc(claims, Claim.isOnEvents) {
		claims = slices.DeleteFunc(claims, Claim.isOnEvents)
		p.addWarning("the claim on events was left out: " +
			"on a kcp without apis.kcp.io/v1alpha2, it makes the server rewrite every Event in an endless loop")
	}

	for i, claim := range claims {
		if !hasV1alpha2 && claim.limitsVerbs() {
			p.addWarning("the claim on %s asks for all verbs: a kcp without apis.kcp.io/v1alpha2 cannot limit them",
				claim.Resource)
		}
		if !hasV1alpha2 && claim.DefaultSelector != nil {
			p.addWarning("the claim on %s asks for all objects: a kcp without apis.kcp.io/v1alpha2 has no selectors", claim.Resource)
		}
		hash, err := p.identityHashFor(ctx, claim)
		if err != nil {
			return fmt.Errorf("the claim on %s: %w", claim.groupResource(), err)
		}
		claims[i].IdentityHash = hash
	}
	p.export.Claims = claims
	return nil
}

func (p *publisher) identityHashFor(ctx context.Context, claim Claim) (string, error) {
	if claim.From == "" {
		if claim.IdentityHash != "" {
			return claim.IdentityHash, nil
		}
		return p.workspace.LookUpIdentity(ctx, claim.groupResource())
	}

	// From must be valid even if the hash is given.
	from, err := binding.ParseRef(claim.From)
	if err != nil {
		return "", err
	}
	if claim.IdentityHash != "" {
		return claim.IdentityHash, nil
	}
	return p.workspace.IdentityOfExport(ctx, from, claim.groupResource())
}

// explainClaimError rewords kcp's refusal of a claim, which names the claim only by its index in export.
// It returns any other error, and nil, unchanged.
func explainClaimError(err error, export *unstructured.Unstructured) error {
	if err == nil {
		return nil
	}
	match := missingIdentity.FindStringSubmatch(err.Error())
	if match == nil {
		return err
	}
	index, _ := strconv.Atoi(match[1]) // The pattern matches only digits.
	claims := binding.Claims(export, "spec", "permissionClaims")
	if index >= len(claims) {
		return err
	}
	return fmt.Errorf("cannot claim %s, which is not built into kcp; "+
		"check its spelling and group, or name the export that offers it", claims[index].Resource())
}

func (c Claim) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: c.Group, Resource: c.Resource}
}

func (c Claim) isOnEvents() bool {
	return c.Resource == "events" && (c.Group == "" || c.Group == "events.k8s.io")
}

func (c Claim) limitsVerbs() bool {
	return len(c.Verbs) > 0 && !slices.Contains(c.Verbs, "*")
}

// withVerbsOf returns the claim with the verbs of a live entry added, so that publishing it narrows nothing.
func (c Claim) withVerbsOf(live binding.Claim) Claim {
	if len(c.Verbs) == 0 {
		return c // It has all verbs already.
	}
	c.Verbs = slices.Concat(c.Verbs, verbsOf(live))
	if slices.Contains(c.Verbs, "*") {
		c.Verbs = nil
	}
	return c
}

// toEntry returns the claim as an entry of an export's spec.permissionClaims. It keeps the other fields of
// the live entry, such as selectors. live can be nil.
func (c Claim) toEntry(live binding.Claim, v1alpha2 bool) binding.Claim {
	entry := binding.Claim{}
	maps.Copy(entry, live)

	entry["resource"] = c.Resource
	if c.Group != "" {
		entry["group"] = c.Group
	}
	if c.IdentityHash != "" {
		entry["identityHash"] = c.IdentityHash
	}

	if v1alpha2 && c.DefaultSelector != nil {
		entry["defaultSelector"] = c.selectorEntry()
	}
	if v1alpha2 {
		entry["verbs"] = c.verbList()
	} else if entry["resourceSelector"] == nil {
		entry["all"] = true
	}
	return entry
}

// selectorEntry returns the default selector as kcp stores it. kcp has a field of its own for one that matches everything.
func (c Claim) selectorEntry() map[string]any {
	if c.DefaultSelector.Size() == 0 {
		return map[string]any{"matchAll": true}
	}
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(c.DefaultSelector) // It has only strings.
	return fields
}

// verbList returns the claim's verbs as an unstructured list, sorted so that their order causes no update.
func (c Claim) verbList() []any {
	if len(c.Verbs) == 0 {
		return []any{"*"}
	}
	var verbs []any
	for _, verb := range sets.List(sets.New(c.Verbs...)) {
		verbs = append(verbs, verb)
	}
	return verbs
}

// covers reports whether a live entry grants all the access that a wanted one needs.
func covers(live, wanted binding.Claim) bool {
	if live == nil || live["identityHash"] != wanted["identityHash"] {
		return false
	}
	if !reflect.DeepEqual(live["defaultSelector"], wanted["defaultSelector"]) {
		return false
	}
	granted := sets.New(verbsOf(live)...)
	return granted.Has("*") || granted.HasAll(verbsOf(wanted)...)
}

func verbsOf(entry binding.Claim) []string {
	verbs, _, _ := unstructured.NestedStringSlice(entry, "verbs")
	return verbs
}
