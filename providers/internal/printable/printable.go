// Package printable makes the text of a tenant or a peer safe for a terminal or a status.
package printable

import (
	"strings"
	"unicode"
)

// Line returns a text as one line that cannot control a terminal.
func Line(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
