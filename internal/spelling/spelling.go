// Package spelling finds what a misspelt name may have meant.
package spelling

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the name that takes the fewest edits to reach, and their number.
func Nearest(word string, names []string) (nearest string, edits int) {
	word = strings.ToLower(fmt.Sprintf("%.100s", word))
	for _, name := range slices.Sorted(slices.Values(names)) {
		if n := levenshtein.ComputeDistance(word, strings.ToLower(name)); nearest == "" || n < edits {
			nearest, edits = name, n
		}
	}
	return nearest, edits
}
