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
	// For these, the parser names the line before the list or mapping that has the mistake.
	misplaced = regexp.MustCompile(`did not find expected (key|node content|'-' indicator|',' or .+|<document start>)$`)
)

// withLine adds the line where the YAML parser leaves it out: for a character that
// is not text, for an unknown anchor, and for any mistake in the first line.
func withLine(err error, data []byte) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if problem := misplaced.FindString(message); problem != "" {
		return fmt.Errorf("line %d: %s", firstLineWith(err, data), problem)
	}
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

// firstLineWith returns the number of lines that it takes to bring an error about.
func firstLineWith(err error, data []byte) int {
	var ends []int
	end := 0
	for line := range bytes.Lines(data) {
		end += len(line)
		ends = append(ends, end)
	}
	return 1 + sort.Search(len(ends)-1, func(i int) bool {
		decoder := yaml.NewDecoder(bytes.NewReader(data[:ends[i]]))
		for {
			if got := decoder.Decode(&yaml.Node{}); got != nil {
				return got.Error() == err.Error()
			}
		}
	})
}
