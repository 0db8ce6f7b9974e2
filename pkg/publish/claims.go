package publish

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

const eventsWarning = "the claim on events was left out: on a kcp without apis.kcp.io/v1alpha2 it makes the server rewrite every Event for ever"

// resolveClaims leaves out what the server cannot take, and looks identities up.
func (p *publisher) resolveClaims(ctx context.Context) (err error) {
	if p.hasVerbs, err = kcpclient.HasV1alpha2(p.client); err != nil {
		return err
	}
	claims := slices.Clone(p.export.Claims)
	if !p.hasVerbs {
		if claims = slices.DeleteFunc(claims, Claim.onEvents); len(claims) < len(p.export.Claims) {
			p.warn(eventsWarning)
		}
	}
	for i, claim := range claims {
		if !p.hasVerbs && len(claim.Verbs) > 0 && !slices.Contains(claim.Verbs, "*") {
			p.warn("the claim on %s asks for all verbs: a kcp without apis.kcp.io/v1alpha2 cannot limit them", claim.Resource)
		}
		var from binding.Ref
		if claim.From != "" {
			from, err = binding.ParseRef(claim.From)
		}
		if err == nil && claim.IdentityHash == "" {
			claims[i].IdentityHash, err = p.client.Identity(ctx, claim.resource(), from)
		}
		if err != nil {
			return fmt.Errorf("the claim on %s: %w", claim.resource(), err)
		}
	}
	p.export.Claims = claims
	return nil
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
		return fmt.Errorf("cannot claim %s, which is not built into kcp; check its spelling and group, or name the export that offers it", binding.Claim(claim).Resource())
	}
	return err
}

func (c Claim) onEvents() bool {
	return c.Resource == "events" && (c.Group == "" || c.Group == "events.k8s.io")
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
