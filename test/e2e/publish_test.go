package e2e

import (
	"errors"
	"testing"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apisv1alpha2 "github.com/kcp-dev/sdk/apis/apis/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/pkg/publish"
)

func TestPublishingTwiceChangesNothing(t *testing.T) {
	provider := newProvider(t)
	admin, requests, cfg := userOf(t, provider), &requestRecord{}, rest.CopyConfig(provider.Config)
	cfg.Wrap(requests.wrap)
	export := widgets(publish.Claim{Resource: "secrets", Verbs: []string{"list", "get"}}, publish.Claim{Resource: "events"})
	first, err := publish.Apply(t.Context(), cfg, export)
	must(t, errors.Join(err, same(first.Changed, true)))
	writes := len(requests.writes(""))
	second, err := publish.Apply(t.Context(), cfg, export)
	must(t, errors.Join(err, same(second.Changed, false), same(second.Schemas, first.Schemas), same(len(requests.writes("")), writes)))

	hasVerbs, err := kcpclient.HasV1alpha2(admin)
	must(t, err)
	if name := (metav1.ObjectMeta{Name: "widgets"}); hasVerbs {
		live := &apisv1alpha2.APIExport{ObjectMeta: name}
		must(t, errors.Join(admin.refresh(live), same(len(first.Warnings), 0)))
		must(t, same(live.Spec.PermissionClaims, []apisv1alpha2.PermissionClaim{
			{GroupResource: apisv1alpha2.GroupResource{Resource: "secrets"}, Verbs: []string{"get", "list"}},
			{GroupResource: apisv1alpha2.GroupResource{Resource: "events"}, Verbs: []string{"*"}},
		}))
	} else {
		live := &apisv1alpha1.APIExport{ObjectMeta: name}
		must(t, errors.Join(admin.refresh(live), same(len(first.Warnings), 2)))
		must(t, errors.Join(contains(first.Warnings[0], "events"), contains(first.Warnings[1], "secrets", "all verbs")))
		must(t, same(live.Spec.PermissionClaims, []apisv1alpha1.PermissionClaim{{GroupResource: apisv1alpha1.GroupResource{Resource: "secrets"}, All: true}}))
	}
}

func TestPublishingAChangedCRDSwapsOnlyItsSchema(t *testing.T) {
	provider := newProvider(t)
	apply := func(export publish.Export) string {
		export.Name, export.Publisher = "widgets", export.Name
		result, err := publish.Apply(t.Context(), provider.Config, export)
		must(t, err)
		return result.Schemas[0]
	}
	old, other := apply(widgets()), apply(gadgets())
	changed := apply(widgetsWithColour())
	if changed == old {
		t.Fatalf("both contents are named %s", old)
	}
	live := &apisv1alpha1.APIExport{ObjectMeta: metav1.ObjectMeta{Name: "widgets"}}
	must(t, userOf(t, provider).refresh(live))
	must(t, same(live.Spec.LatestResourceSchemas, []string{changed, other}))
}

func TestPublishingWritesNothingIfASchemaIsRefused(t *testing.T) {
	provider := newProvider(t)
	export := gadgets()
	export.CRDs = append(export.CRDs, widgets().CRDs...)
	export.CRDs[1].Spec.Scope = "Sideways"
	_, err := publish.Apply(t.Context(), provider.Config, export)
	must(t, mentions(err, "widgets.test.bindery.dev", "Sideways"))
	var schemas apisv1alpha1.APIResourceSchemaList
	must(t, errors.Join(provider.Client(t).List(t.Context(), &schemas), same(len(schemas.Items), 0)))
}
