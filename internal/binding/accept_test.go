package binding

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/internal/kcpfake"
)

func bindingWith(version, requested, existing string) *unstructured.Unstructured {
	return kcpfake.Parse(fmt.Sprintf(
		"{apiVersion: apis.kcp.io/%s, kind: APIBinding, spec: {permissionClaims: [%s]}, status: {exportPermissionClaims: [%s]}}",
		version, existing, requested))
}

func claimsOf(list string) []Claim {
	return Claims(kcpfake.Parse("list: ["+list+"]"), "list")
}

func TestMissingAcceptances(t *testing.T) {
	const (
		requested = "{resource: secrets, verbs: [get]}"
		forAll    = "{resource: secrets, verbs: [get], state: Accepted, selector: {matchAll: true}}"
		forLabelA = "{resource: secrets, verbs: [get], state: Accepted, selector: {matchLabels: {a: a}}}"
	)
	selectorOn := func(resource string) []ClaimSelector {
		selector := &metav1.LabelSelector{MatchLabels: map[string]string{"a": "a"}}
		return []ClaimSelector{{Resource: schema.GroupResource{Resource: resource}, Selector: selector}}
	}

	for reason, c := range map[string]struct {
		requested, existing string
		selectors           []ClaimSelector
		want, wantErr       string
	}{
		"a new claim is for all objects": {requested: requested, want: forAll},
		"an accepted claim is complete":  {requested: requested, existing: forAll},
		"an earlier selector stays":      {requested: requested, existing: forLabelA},
		"a given selector replaces the earlier one": {
			requested: requested, existing: forAll, selectors: selectorOn("secrets"), want: forLabelA,
		},
		"the export's default selector applies": {
			requested: "{resource: secrets, verbs: [get], defaultSelector: {matchLabels: {a: a}}}", want: forLabelA,
		},
		"changed verbs are confirmed again, with the earlier selector": {
			requested: requested, existing: strings.Replace(forLabelA, "get", "list", 1), want: forLabelA,
		},
		"a rejected claim is confirmed again": {
			requested: requested, existing: strings.Replace(forAll, "Accepted", "Rejected", 1), want: forAll,
		},
		"a claim with another identity is confirmed again": {
			requested: requested, existing: kcpfake.Patch(forAll, "identityHash: old"), want: forAll,
		},
		"a selector for a resource that is not claimed": {
			requested: requested, selectors: selectorOn("secret"), wantErr: "does not claim secret,",
		},
	} {
		t.Run(reason, func(t *testing.T) {
			got, err := missingAcceptances(bindingWith("v1alpha2", c.requested, c.existing), c.selectors)
			checkError(t, err, c.wantErr)
			if diff := cmp.Diff(claimsOf(c.want), got, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func TestAcceptAllKeepsOtherEntriesAndUnknownFields(t *testing.T) {
	const unrelated = "{resource: configmaps, state: Rejected}"
	binding := bindingWith("v1alpha1", "{resource: secrets, future: x}", "{resource: secrets, state: Rejected}, "+unrelated)

	for _, wantChanged := range []bool{true, false} {
		changed, err := AcceptAll(binding)
		if changed != wantChanged || err != nil {
			t.Fatalf("got %t, %v, want %t", changed, err, wantChanged)
		}
	}
	want := claimsOf(unrelated + ", {resource: secrets, future: x, state: Accepted}")
	if diff := cmp.Diff(want, Claims(binding, "spec", "permissionClaims")); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestClaimString(t *testing.T) {
	for claim, want := range map[string]string{
		`{resource: secrets}`:                                  "secrets (all verbs)",
		`{resource: secrets, verbs: [get, "*"]}`:               "secrets (all verbs)",
		`{group: apps, resource: jobs, verbs: [get, list]}`:    "jobs.apps (get, list)",
		`{resource: secrets, selector: {matchAll: true}}`:      "secrets (all verbs)",
		`{resource: secrets, selector: {matchLabels: {a: b}}}`: "secrets (all verbs; only with the labels a=b)",
		`{resource: "a\e[2J\nb"}`:                              `a\x1b[2J b (all verbs)`,
	} {
		if got := claimsOf(claim)[0].String(); got != want {
			t.Errorf("%s: got %q, want %q", claim, got, want)
		}
	}
}
