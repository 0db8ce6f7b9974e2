package tenants

import (
	"strings"
	"testing"

	"github.com/kcp-dev/logicalcluster/v3"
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
		if got, err := allows(strings.Fields(c.patterns), logicalcluster.NewPath(c.home), logicalcluster.NewPath(c.parent)); got != c.want || err != nil {
			t.Errorf("%+v: got %t, %v", c, got, err)
		}
	}
}
