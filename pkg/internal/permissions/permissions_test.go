package permissions

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/internal/leases"
	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
)

func TestFor(t *testing.T) {
	exporting := func(export publish.Export) []provider.Provider {
		export.Name = "a"
		return []provider.Provider{{Exports: []publish.Export{export}}}
	}
	serveAndPublish := slices.Concat(rbac.Exports("a"), rbac.Publish("a"))
	recorder := provider.Provider{RBAC: rbac.Events(), NamespaceRBAC: rbac.Records()}
	installer := provider.Provider{CRDs: []*apiextensionsv1.CustomResourceDefinition{{ObjectMeta: metav1.ObjectMeta{Name: "c"}}}}
	shard := leases.Mode{Global: "b", Shard: "https://shard.example.com"}

	for reason, c := range map[string]struct {
		deployment Deployment
		providers  []provider.Provider
		want       Rules
	}{
		"no exports do not mean all exports": {deployment: Deployment{Publish: true}, providers: []provider.Provider{{}}},
		"serving alone cannot publish": {
			providers: append(exporting(publish.Export{BindUsers: []string{"u"}}), installer),
			want:      Rules{ClusterWide: rbac.Exports("a")},
		},
		"a built-in claim needs no lookup": {
			deployment: Deployment{Publish: true},
			providers:  exporting(publish.Export{Claims: []publish.Claim{{Group: "apps", Resource: "deployments"}}}),
			want:       Rules{ClusterWide: serveAndPublish},
		},
		"a claim on another export's resource needs one": {
			deployment: Deployment{Publish: true},
			providers:  exporting(publish.Export{Claims: []publish.Claim{{Group: "example.com", Resource: "gadgets"}}}),
			want:       Rules{ClusterWide: slices.Concat(serveAndPublish, rbac.Identities())},
		},
		"publishing covers roles and CRDs": {
			deployment: Deployment{Publish: true},
			providers:  append(exporting(publish.Export{BindGroups: []string{"g"}}), installer),
			want:       Rules{ClusterWide: slices.Concat(serveAndPublish, rbac.Grant("a"), rbac.Install("c"))},
		},
		"a rule that two providers need is listed once": {
			deployment: Deployment{Namespace: "n"},
			providers:  []provider.Provider{recorder, recorder},
			want:       Rules{ClusterWide: rbac.Events(), ByNamespace: map[string][]rbacv1.PolicyRule{"n": rbac.Records()}},
		},
		"a replica of one shard can read the Leases of the others": {
			deployment: Deployment{LeaderElection: true, LeaseMode: shard, LeaseNamespace: "l"},
			want: Rules{ByNamespace: map[string][]rbacv1.PolicyRule{
				"l": slices.Concat(rbac.Leases(shard.All()...), rbac.OtherLeases()),
			}},
		},
	} {
		if diff := cmp.Diff(c.want, For(c.deployment, c.providers), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s: -want +got:\n%s", reason, diff)
		}
	}
}
