package expr

import (
	"errors"
	"regexp"
	"strings"
)

// A part is a piece of a string: literal text, or the source of one expression without its ${ and }.
type part struct {
	text         string
	isExpression bool
}

// split cuts a string into literal text and expressions.
// Braces inside an expression nest, and braces inside its string literals are ignored.
func split(text string) ([]part, error) {
	var parts []part
	for text != "" {
		literal, rest, found := strings.Cut(text, "${")
		if literal != "" {
			parts = append(parts, part{text: literal})
		}
		if !found {
			break
		}

		end := closingBrace(rest)
		if end < 0 {
			return nil, errors.New(`a ${ has no }; for those two characters themselves, write ${"${"}`)
		}
		parts = append(parts, part{text: rest[:end], isExpression: true})
		text = rest[end+1:]
	}
	return parts, nil
}

// closingBrace returns the index of the brace that ends an expression, or -1 if there is none.
func closingBrace(source string) int {
	depth := 0
	for i := 0; i < len(source); i++ {
		switch source[i] {
		case '{':
			depth++
		case '}':
			if depth == 0 {
				return i
			}
			depth--
		case '"', '\'':
			i = endOfString(source, i)
		}
	}
	return -1
}

// endOfString returns the index of the last quote of the CEL string literal that opens at start.
// It returns len(source) if the literal is not closed.
func endOfString(source string, start int) int {
	quote := source[start : start+1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(source[start:], triple) {
		quote = triple
	}
	isRaw := start > 0 && (source[start-1] == 'r' || source[start-1] == 'R')

	for i := start + len(quote); i < len(source); i++ {
		if strings.HasPrefix(source[i:], quote) {
			return i + len(quote) - 1
		}
		if source[i] == '\\' && !isRaw {
			i++ // Skip the escaped character.
		}
	}
	return len(source)
}

// RewriteExpressions returns a string with the source of each of its expressions changed by rewrite, which also gets
// the literal text before and after the expression. A string that cannot be split is returned as it is.
func RewriteExpressions(text string, rewrite func(before, source, after string) string) string {
	parts, err := split(text)
	if err != nil {
		return text
	}
	literalAt := func(i int) string {
		if i < 0 || i >= len(parts) || parts[i].isExpression {
			return ""
		}
		return parts[i].text
	}

	var result strings.Builder
	for i, p := range parts {
		if p.isExpression {
			result.WriteString("${" + rewrite(literalAt(i-1), p.text, literalAt(i+1)) + "}")
		} else {
			result.WriteString(p.text)
		}
	}
	return result.String()
}

// ReplaceInLiterals is strings.ReplaceAll for the parts of a string that are outside its expressions.
func ReplaceInLiterals(text, old, replacement string) string {
	parts, err := split(text)
	if err != nil {
		return text
	}
	var result strings.Builder
	for _, p := range parts {
		if p.isExpression {
			result.WriteString("${" + p.text + "}")
		} else {
			result.WriteString(strings.ReplaceAll(p.text, old, replacement))
		}
	}
	return result.String()
}

// RewriteVariables returns CEL source with each identifier that is neither a field nor a function changed by rewrite.
func RewriteVariables(source string, rewrite func(name string) string) string {
	var result strings.Builder
	for i := 0; i < len(source); {
		token := source[i : i+1]
		if token == `"` || token == "'" {
			token = source[i:min(endOfString(source, i)+1, len(source))]
		} else if name := leadingWord.FindString(source[i:]); name != "" {
			token = name
			before := strings.TrimSpace(source[:i])
			isField := strings.HasSuffix(before, ".") || strings.HasSuffix(before, ".?")
			if isFunction := strings.HasPrefix(source[i+len(name):], "("); !isField && !isFunction {
				result.WriteString(rewrite(name))
				i += len(name)
				continue
			}
		}
		result.WriteString(token)
		i += len(token)
	}
	return result.String()
}

var leadingWord = regexp.MustCompile(`^\w+`)
