package manifest

import (
	"bytes"
	"fmt"
	"regexp"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

var (
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	// wrongLine matches the errors for which the parser names the line before the enclosing list or mapping.
	wrongLine = regexp.MustCompile(`did not find expected (key|node content|'-' indicator|',' or .+|<document start>)$`)
)

// withLine gives an error of the YAML parser the right line number. The parser names a wrong line for some
// errors, and none for an invalid character, an unknown anchor, or anything in the first line.
func withLine(err error, data []byte) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if problem := wrongLine.FindString(message); problem != "" {
		return fmt.Errorf("line %d: %s", firstFailingLine(err, data), problem)
	}
	if strings.HasPrefix(message, "line ") {
		return err
	}

	offset := max(offsetOf(message, data), 0)
	line := 1 + bytes.Count(data[:offset], []byte("\n"))
	return fmt.Errorf("line %d: %s", line, message)
}

// offsetOf returns the position in data that a parser's message is about, or -1 if it cannot tell.
func offsetOf(message string, data []byte) int {
	if anchor := unknownAnchor.FindStringSubmatch(message); anchor != nil {
		return bytes.Index(data, []byte("*"+anchor[1]))
	}
	if strings.Contains(message, "UTF-8") || strings.Contains(message, "control characters") {
		return bytes.IndexFunc(data, isInvalidCharacter)
	}
	return -1
}

func isInvalidCharacter(r rune) bool {
	isWhitespace := r == '\t' || r == '\r' || r == '\n'
	return r == utf8.RuneError || (unicode.IsControl(r) && !isWhitespace)
}

// firstFailingLine returns the smallest number of leading lines of data that fail to parse with the same error.
func firstFailingLine(err error, data []byte) int {
	var lineEnds []int
	end := 0
	for line := range bytes.Lines(data) {
		end += len(line)
		lineEnds = append(lineEnds, end)
	}
	return 1 + sort.Search(len(lineEnds)-1, func(i int) bool {
		return parseError(data[:lineEnds[i]]).Error() == err.Error()
	})
}

// parseError returns the first error in parsing data. That is io.EOF if data is valid.
func parseError(data []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		if err := decoder.Decode(&yaml.Node{}); err != nil {
			return err
		}
	}
}
