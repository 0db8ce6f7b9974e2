package tenants

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
)

var widgets = v1alpha1.Binding{Path: "root:provider", Export: "widgets"}

// newBinding returns an APIBinding of widgets that Bindery has created. status is YAML.
func newBinding(t *testing.T, status string) *unstructured.Unstructured {
	t.Helper()
	binding := &unstructured.Unstructured{}
	must(t, yaml.Unmarshal([]byte(`
apiVersion: apis.kcp.io/v1alpha1
kind: APIBinding
metadata: {name: widgets}
spec: {reference: {export: {path: "root:provider", name: widgets}}}
status: {`+status+`}`), binding))
	binding.SetLabels(managedLabels())
	return binding
}

func TestCheckBindingUsable(t *testing.T) {
	const (
		ownClaim     = "phase: Bound, exportPermissionClaims: [{resource: secrets}]"
		foreignClaim = "phase: Bound, exportPermissionClaims: [{group: example.com, resource: things, identityHash: abc}]"
		applyFailed  = `, conditions: [{type: PermissionClaimsApplied, status: "False"}]`
	)
	cases := map[string]struct {
		status       string
		acceptClaims bool
		want         string
	}{
		"a new binding": {want: "Binding"},
		"a bound one":   {status: "phase: Bound"},
		"a missing export": {
			status: `conditions: [{type: APIExportValid, status: "False"}]`,
			want:   "ExportUnavailable",
		},
		"a naming conflict": {
			status: `conditions: [{type: Ready, status: "False", reason: NamingConflicts}]`,
			want:   "BindingFailed",
		},
		"claims that are left to the team": {status: ownClaim},
		"an accepted claim is waited for":  {status: ownClaim + applyFailed, acceptClaims: true, want: "Binding"},
		"until it is applied": {
			status:       ownClaim + ", appliedPermissionClaims: [{resource: secrets}]",
			acceptClaims: true,
		},
		"one on another export's kind too": {status: foreignClaim, acceptClaims: true, want: "Binding"},
		"but only until kcp has tried":     {status: foreignClaim + applyFailed, acceptClaims: true},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			b := widgets
			b.AcceptClaims = tc.acceptClaims
			checkEqual(t, "reason", tc.want, reasonOf(checkBindingUsable(newBinding(t, tc.status), b)))
		})
	}
}

func TestDroppedBindings(t *testing.T) {
	misspelt := v1alpha1.Binding{Path: "root:provder", Export: "widgets"}
	cases := map[string]struct {
		plan                  v1alpha1.PlanSpec
		unlabelled, notOurs   bool
		wantKept, wantDeleted bool
		wantReason            string
	}{
		"is kept by default":                  {wantKept: true},
		"is deleted if the Plan says so":      {plan: v1alpha1.PlanSpec{RemoveDroppedBindings: true}, wantDeleted: true},
		"stays if the team has taken it over": {plan: v1alpha1.PlanSpec{RemoveDroppedBindings: true}, unlabelled: true},
		"stays if the record lacks it":        {plan: v1alpha1.PlanSpec{RemoveDroppedBindings: true}, notOurs: true},
		"stays while another binding fails": {
			plan:       v1alpha1.PlanSpec{RemoveDroppedBindings: true, Bindings: []v1alpha1.Binding{misspelt}},
			wantReason: "BindingFailed",
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			r := f.reconciliation()
			r.plan = &tc.plan
			r.child = f.child
			must(t, r.ensureRecord(t.Context()))
			if !tc.notOurs {
				r.record.Status.Bindings = []string{exportRef(widgets)}
			}
			binding := newBinding(t, "phase: Bound")
			if tc.unlabelled {
				binding.SetLabels(nil)
			}
			must(t, f.child.Create(t.Context(), binding))

			kept, err := r.syncBindings(t.Context())
			checkEqual(t, "reason", tc.wantReason, reasonOf(err))
			checkEqual(t, "reported as kept", tc.wantKept, len(kept) > 0)
			remaining, err := r.listBindings(t.Context())
			must(t, err)
			checkEqual(t, "deleted", tc.wantDeleted, len(remaining) == 0)
		})
	}
}
