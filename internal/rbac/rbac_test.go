package rbac

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"
)

func TestRulesGrantOnlyWhatIsNamed(t *testing.T) {
	all := slices.Concat(Exports("a"), Publish("a"), Leases("mine"), Grant("a"), Install("as.example.com"))
	a, b := []string{"a"}, []string{"b"}

	for reason, c := range map[string]struct {
		request rbacv1.PolicyRule
		want    bool
	}{
		"the named export's content":   {rule(kcpGroup, "apiexports/content", a, "list", "patch"), true},
		"another export's content":     {rule(kcpGroup, "apiexports/content", b, "list"), false},
		"a slice of any name":          {rule(kcpGroup, "apiexportendpointslices", b, "watch"), true},
		"create, which has no name":    {rule(kcpGroup, "apiexports", nil, "create"), true},
		"an update of another export":  {rule(kcpGroup, "apiexports", b, "update"), false},
		"the deletion of the export":   {rule(kcpGroup, "apiexports", a, "delete"), false},
		"the deletion of a schema":     {rule(kcpGroup, "apiresourceschemas", a, "delete"), false},
		"the named Lease":              {rule(coordinationGroup, "leases", []string{"mine"}, "update"), true},
		"another Lease":                {rule(coordinationGroup, "leases", b, "update"), false},
		"the role for binding":         {rule(rbacv1.GroupName, "clusterroles", []string{"bindery:bind:a"}, "update"), true},
		"another role":                 {rule(rbacv1.GroupName, "clusterroles", b, "update"), false},
		"the Secret with the identity": {rule("", "secrets", a, "get"), false},
	} {
		if got, _ := rbacvalidation.Covers(all, []rbacv1.PolicyRule{c.request}); got != c.want {
			t.Errorf("%s: allowed is %t, want %t", reason, got, c.want)
		}
	}
}

func TestSubjectsAreSortedAndUnique(t *testing.T) {
	want := []rbacv1.Subject{
		{APIGroup: rbacv1.GroupName, Kind: "User", Name: "a"},
		{APIGroup: rbacv1.GroupName, Kind: "User", Name: "b"},
		{APIGroup: rbacv1.GroupName, Kind: "Group", Name: "a"},
	}
	if diff := cmp.Diff(want, Subjects([]string{"b", "a", "b"}, []string{"a"})); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
