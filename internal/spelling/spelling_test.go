package spelling

import (
	"strings"
	"testing"
)

func TestNearest(t *testing.T) {
	for reason, c := range map[string]struct {
		word         string
		names        []string
		want         string
		wantDistance int
	}{
		"a missing letter": {
			word: "widgts", names: []string{"gadgets", "widgets"}, want: "widgets", wantDistance: 1,
		},
		"case is ignored":              {word: "QPS", names: []string{"burst", "qps"}, want: "qps"},
		"a tie goes to the first name": {word: "c", names: []string{"b", "a"}, want: "a", wantDistance: 1},
		"a long word is cut short":     {word: strings.Repeat("a", 5000), names: []string{"a"}, want: "a", wantDistance: 99},
		"there are no names":           {word: "a"},
	} {
		got, distance := Nearest(c.word, c.names)
		if got != c.want || distance != c.wantDistance {
			t.Errorf("%s: got %q at %d, want %q at %d", reason, got, distance, c.want, c.wantDistance)
		}
	}
}
