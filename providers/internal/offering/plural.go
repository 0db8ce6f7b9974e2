package offering

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	pluralWithS  = regexp.MustCompile(`[aeiou]y$`)
	pluralWithES = regexp.MustCompile(`(x|ch|sh)$`)
)

// Plural returns the resource name for a kind. Stored objects are found by it, so its results must never change.
func Plural(kind string) string {
	// apimachinery's guess is wrong for these endings: it gives "gatewaies" and "boxs".
	singular := strings.ToLower(kind)
	if pluralWithS.MatchString(singular) {
		return singular + "s"
	}
	if pluralWithES.MatchString(singular) {
		return singular + "es"
	}

	guessed, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
	return guessed.Resource
}
