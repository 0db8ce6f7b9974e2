package expr

import (
	"strings"
	"testing"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

func TestOverLimit(t *testing.T) {
	list := func(length int) ref.Val { return types.NewStringList(types.DefaultTypeAdapter, make([]string, length)) }
	text := func(length int) ref.Val { return types.String(strings.Repeat("a", length)) }

	cases := map[string]struct {
		function string
		args     []ref.Val
		want     bool
	}{
		"distinct at the limit":    {function: "distinct", args: []ref.Val{list(1000)}},
		"distinct past the limit":  {function: "distinct", args: []ref.Val{list(1001)}, want: true},
		"two sets at the limit":    {function: "sets.contains", args: []ref.Val{list(1000), list(1000)}},
		"two sets past the limit":  {function: "sets.contains", args: []ref.Val{list(1001), list(1001)}, want: true},
		"a large and a small set":  {function: "sets.contains", args: []ref.Val{list(5000), list(2)}},
		"a range at the limit":     {function: "lists.range", args: []ref.Val{types.Int(10_000)}},
		"a range past the limit":   {function: "lists.range", args: []ref.Val{types.Int(10_001)}, want: true},
		"a small replacement":      {function: "replace", args: []ref.Val{text(4096), text(1), text(2)}},
		"a huge replacement":       {function: "replace", args: []ref.Val{text(4096), text(1), text(4096)}, want: true},
		"join without a separator": {function: "join", args: []ref.Val{list(4096)}},
		"join with a huge one":     {function: "join", args: []ref.Val{list(4096), text(4096)}, want: true},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			if got := overLimit[tc.function](tc.args); got != tc.want {
				t.Errorf("got %t, want %t", got, tc.want)
			}
		})
	}
}
