package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bindery-kcp/bindery/test/internal/program"
)

var (
	link        = regexp.MustCompile(`\]\(([^():\s#]*)(?:#([^()]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	root := program.Checkout(t)
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/reference/*.md"} {
		pages, _ := filepath.Glob(filepath.Join(root, pattern))
		if len(pages) == 0 {
			t.Fatalf("no page matches %s", pattern)
		}
		for _, page := range pages {
			text, err := os.ReadFile(page)
			must(t, err)
			for _, match := range link.FindAllStringSubmatch(string(text), -1) {
				target := page
				if match[1] != "" {
					target = filepath.Join(filepath.Dir(page), match[1])
				}
				if _, err := os.Stat(target); err != nil || match[2] != "" && !slices.Contains(anchors(t, target), match[2]) {
					t.Errorf("%s: %s leads nowhere", page, match[0])
				}
			}
		}
	}
}

func anchors(t *testing.T, page string) (found []string) {
	text, err := os.ReadFile(page)
	must(t, err)
	for _, match := range heading.FindAllStringSubmatch(string(text), -1) {
		found = append(found, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return found
}
