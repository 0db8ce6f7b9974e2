package manifest

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)

// withLine adds the line where the YAML parser leaves it out: for a character that
// is not text, for an unknown anchor, and for any mistake in the first line.
func withLine(err error, data []byte) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.HasPrefix(message, "line ") {
		return err
	}
	var at int
	if anchor := unknownAnchor.FindStringSubmatch(message); anchor != nil {
		at = bytes.Index(data, []byte("*"+anchor[1]))
	} else if strings.Contains(message, "UTF-8") || strings.Contains(message, "control characters") {
		at = bytes.IndexFunc(data, func(r rune) bool {
			return r == utf8.RuneError || unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r)
		})
	}
	return fmt.Errorf("line %d: %s", 1+bytes.Count(data[:max(at, 0)], []byte("\n")), message)
}
