// Package terminal keeps other people's text harmless on a screen and in a shell.
package terminal

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Plain spells out each character that a terminal might act on, but for new lines and tabs.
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

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWord quotes text, if need be, so that a POSIX shell reads it as one word.
func ShellWord(text string) string {
	if shellSafe.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Line is Plain for text that must not start a line or a column of its own.
func Line(text string) string { return Plain(strings.Join(strings.Fields(text), " ")) }

// Summarize names up to ten items, and counts the rest.
func Summarize[T any](items []T) string {
	const most = 10
	var names []string
	for _, item := range items[:min(most, len(items))] {
		names = append(names, Line(fmt.Sprint(item)))
	}
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(items)-most)
	}
	return strings.Join(names, ", ")
}
