package mapping

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The annotation and the label in these copies are stored in backends, so they must never change.
func TestDown(t *testing.T) {
	offer := offerOf(t, `
		hide: [spec.class, "spec.users[*].role", spec.peers.*.namespace],
		set: {spec.backup.targetNamespace: "${bindery.backendNamespace}", spec.secret: null, metadata.labels.a.io/tenant: "${tenant.cluster}"},
		allowLabels: ["*"], allowAnnotations: [note, "kubectl.kubernetes.io/*"]`)
	original := object(t, `
		metadata: {name: a, namespace: apps, generation: 7, finalizers: [f], ownerReferences: [{name: o}],
		  labels: {team: x, a.io/tenant: forged, bindery.dev/owner: o, claimed.internal.apis.kcp.io/z: c},
		  annotations: {note: hello, other: hello, kubectl.kubernetes.io/last-applied-configuration: text}},
		spec: {size: 1, class: large, secret: s, peers: {a: {host: h, namespace: other}}, users: [{name: ada, role: admin}]}, status: {node: a}`)
	before := original.DeepCopy()

	copied, err := offer.Down(t.Context(), inputsOf(original))
	if err != nil {
		t.Fatal(err)
	}
	expectYAML(t, copied, `
apiVersion: operator.io/v1
kind: Database
metadata: {name: a, labels: {team: x, a.io/tenant: c1}, annotations: {note: hello, sync.bindery.dev/generation: "7"}}
spec: {size: 1, peers: {a: {host: h}}, users: [{name: ada}], backup: {targetNamespace: `+ownNamespace+`}}`)
	if fmt.Sprint(before) != fmt.Sprint(original) {
		t.Errorf("the original has changed to %v", original)
	}
}

func TestACopyOfASecretCannotAskForAToken(t *testing.T) {
	secret := decode[*unstructured.Unstructured](t, `{apiVersion: v1, kind: Secret, immutable: true, data: {a: Yg==},
		metadata: {name: s, annotations: {kubernetes.io/service-account.name: default}}}`)
	expectYAML(t, offerOf(t, "allowAnnotations: ['*']").CopyOfRelated(secret, "apps"),
		"{apiVersion: v1, kind: Secret, data: {a: Yg==}, metadata: {name: s, namespace: apps, labels: {sync.bindery.dev/copied-for: data}}}")
}

func TestQuery(t *testing.T) {
	const byName, byLabel = `name: "${object.spec.secret}"`, `selector: {matchLabels: {a: "${object.spec.?secret}"}}`
	for _, c := range []struct{ related, spec, want string }{
		{byName, "secret: s", "{apps s <nil>} true <nil>"},
		{byName, "size: 1", "false <nil>"},
		{byName, "secret: ''", "false <nil>"},
		{byName, "secret: ../../other/secrets/s", "it does not yield a valid name"},
		{`name: s, namespace: "${object.spec.secret}"`, "secret: other", "{other s <nil>} true <nil>"},
		{`name: s, namespace: "${object.spec.secret}"`, "secret: a/b", "valid name for a namespace"},
		{byLabel, "secret: s", "{apps  a=s} true <nil>"},
		{byLabel, "size: 1", "false <nil>"},
		{byLabel, "secret: 'a,b'", "valid label selector"},
	} {
		related := offerOf(t, "related: [{apiVersion: v1, kind: Secret, from: Backend, "+c.related+"}]").Related[0]
		query, selects, err := related.Query(t.Context(), inputsOf(object(t, "metadata: {namespace: apps}, spec: {"+c.spec+"}")))
		if got := fmt.Sprint(query, selects, err); !strings.Contains(got, c.want) {
			t.Errorf("%s with %s: got %s, want %s", c.related, c.spec, got, c.want)
		}
	}
}

func TestUp(t *testing.T) {
	const status = `{observedGeneration: %[1]v, conditions: [{type: Ready, observedGeneration: %[1]v}, {type: Plain}],
		listeners: [{conditions: [{observedGeneration: %[1]v}]}]%[2]s}`
	for reason, c := range map[string]struct {
		madeFrom       int
		observed, want any
	}{
		"the operator has seen the current copy":             {madeFrom: 3, observed: 9, want: 3},
		"it has seen an earlier one":                         {madeFrom: 3, observed: 8, want: 2},
		"an earlier one has the tenant's number by chance":   {madeFrom: 3, observed: 3, want: 2},
		"the copy was made from an earlier spec":             {madeFrom: 2, observed: 9, want: 2},
		"an operator that writes the generation as a string": {madeFrom: 3, observed: `"9"`, want: `"3"`},
	} {
		t.Run(reason, func(t *testing.T) {
			copied := object(t, fmt.Sprintf(`metadata: {generation: 9, annotations: {sync.bindery.dev/generation: "%d"}}, status: `, c.madeFrom)+
				fmt.Sprintf(status, c.observed, ", node: a"))
			got := offerOf(t, "hide: [status.node]").Up(object(t, "metadata: {generation: 3}"), copied)
			expectYAML(t, got, fmt.Sprintf(status, c.want, ""))
		})
	}
}
