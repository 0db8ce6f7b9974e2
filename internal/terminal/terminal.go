// Package terminal makes untrusted text, such as the names and messages in a tenant's objects, safe to
// print on a terminal and to paste into a shell. The commands and the health probes print through it.
package terminal

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// maxSummarized is the number of items that Summarize names.
const maxSummarized = 10

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Plain replaces each character that a terminal might act on with its Go escape sequence. It keeps newlines and tabs.
func Plain(text string) string {
	var plain strings.Builder
	for _, r := range text {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			plain.WriteRune(r)
		} else {
			plain.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return plain.String()
}

// Line is like Plain, but also collapses white space, so that text cannot forge a line or a table column.
func Line(text string) string {
	return Plain(strings.Join(strings.Fields(text), " "))
}

// Summarize joins the first ten items with commas, and counts the rest. Each item is passed through Line.
func Summarize[T any](items []T) string {
	var names []string
	for _, item := range items[:min(maxSummarized, len(items))] {
		names = append(names, Line(fmt.Sprint(item)))
	}
	summary := strings.Join(names, ", ")
	if len(items) > maxSummarized {
		summary += fmt.Sprintf(" and %d more", len(items)-maxSummarized)
	}
	return summary
}

// ShellWord quotes text, if necessary, so that a POSIX shell reads it as one word.
func ShellWord(text string) string {
	if shellSafe.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
