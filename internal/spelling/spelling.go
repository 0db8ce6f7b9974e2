// Package spelling suggests the intended name for a misspelt flag, setting or export, for use in error messages.
package spelling

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the name with the smallest edit distance to word, ignoring case, and that distance.
// Of two equally near names, it returns the one that sorts first. It returns "" if there are no names.
func Nearest(word string, names []string) (nearest string, distance int) {
	// The word is user input, and the cost of a comparison grows with its length, so it is cut to 100 characters.
	word = strings.ToLower(fmt.Sprintf("%.100s", word))

	for _, name := range slices.Sorted(slices.Values(names)) {
		d := levenshtein.ComputeDistance(word, strings.ToLower(name))
		if nearest == "" || d < distance {
			nearest = name
			distance = d
		}
	}
	return nearest, distance
}
