// Package expr compiles and evaluates the ${...} expressions in a Blueprint's values.
package expr

import (
	"errors"
	"strings"
)

// A part of a text is literal, or else the source of one expression.
type part struct {
	text       string
	expression bool
}

// split parts a text at its expressions. Braces in an expression nest, and those in its strings do not count.
func split(text string) (parts []part, _ error) {
	for text != "" {
		before, rest, found := strings.Cut(text, "${")
		if before != "" {
			parts = append(parts, part{text: before})
		}
		if !found {
			break
		}
		end := closing(rest)
		if end < 0 {
			return nil, errors.New(`a ${ has no }; for those two characters themselves, write ${"${"}`)
		}
		parts, text = append(parts, part{rest[:end], true}), rest[end+1:]
	}
	return parts, nil
}

// closing returns the position of the brace that ends an expression, or -1.
func closing(source string) int {
	for i, depth := 0, 0; i < len(source); i++ {
		switch source[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth < 0 {
				return i
			}
		case '"', '\'':
			i = endOfString(source, i)
		}
	}
	return -1
}

// endOfString returns the position of the last quote of the CEL string that opens at start.
func endOfString(source string, start int) int {
	quote := source[start : start+1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(source[start:], triple) {
		quote = triple
	}
	raw := start > 0 && (source[start-1] == 'r' || source[start-1] == 'R')
	for i := start + len(quote); i < len(source); i++ {
		if strings.HasPrefix(source[i:], quote) {
			return i + len(quote) - 1
		}
		if source[i] == '\\' && !raw {
			i++
		}
	}
	return len(source)
}
