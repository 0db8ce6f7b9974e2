package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bindery-kcp/bindery/test/internal/program"
)

func TestTheReadmesCodeIsCodeThatOtherTestsRun(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(program.Checkout(t), name))
		must(t, err)
		return string(text)
	}
	for language, source := range map[string]string{
		"go":   "runtime/example_reconciler_test.go",
		"yaml": "providers/blueprint/sample.yaml",
	} {
		block := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(read("README.md"))
		if block == nil || !strings.Contains(read(source), block[1]) {
			t.Errorf("the README's %s block is missing, or differs from %s", language, source)
		}
	}
}
