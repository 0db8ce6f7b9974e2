package tenants

import (
	"slices"
	"strings"
	"testing"

	"github.com/kcp-dev/logicalcluster/v3"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
)

func TestWhichParentsAPlanAllows(t *testing.T) {
	for _, c := range []struct {
		patterns, home, parent string
		want                   bool
	}{
		{"", "root:org:provider", "root:org", true},
		{"", "root:org:provider", "root:org:team:sub", true},
		{"", "root:org:provider", "root:organic", false},
		{"", "root:org:provider", "root", false},
		{"", "root:org:provider", "2k7clusterid", false},
		{"", "root", "root:any", true},
		{"root:other:*", "root:org:provider", "root:other:a", true},
		{"root:other:*", "root:org:provider", "root:org", false},
		{"!root:org:test", "root:org:provider", "root:org:test", false},
		{"!root:org:test", "root:org:provider", "root:org:live", true},
		{"!root:org:test", "root:org:provider", "root:other", false},
	} {
		if got, err := parentAllowed(strings.Fields(c.patterns), logicalcluster.NewPath(c.home), logicalcluster.NewPath(c.parent)); got != c.want || err != nil {
			t.Errorf("%+v: got %t, %v", c, got, err)
		}
	}
}

func TestALimitHoldsWhileTheCacheLags(t *testing.T) {
	var s perParentLimit
	cached := []v1alpha1.WorkspaceRecord{{Spec: v1alpha1.WorkspaceRecordSpec{Name: "old"}}}
	got := []bool{s.reserve("p", "a", cached, 2), s.reserve("p", "a", cached, 2), s.reserve("p", "b", cached, 2), s.reserve("other", "b", nil, 2)}
	s.release("p", "a")
	if got = append(got, s.reserve("p", "b", cached, 2)); !slices.Equal(got, []bool{true, true, false, true, true}) {
		t.Errorf("got %v", got)
	}
}
