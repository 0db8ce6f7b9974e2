package telemetry

import (
	"errors"
	"testing"

	"github.com/go-logr/logr/funcr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestAFailureIsLoggedOnceAndASingle429NotAtAll(t *testing.T) {
	busy, broken := apierrors.NewTooManyRequests("storage is (re)initializing", 1), errors.New("broken")
	for why, c := range map[string]struct {
		outcomes []error
		lines    int
	}{
		"single 429s":     {[]error{busy, nil, busy, nil}, 0},
		"a lasting 429":   {[]error{busy, busy, busy, nil}, 2},
		"any other fault": {[]error{broken, broken, nil}, 2},
	} {
		var failures FailureLog
		lines := 0
		for _, err := range c.outcomes {
			failures.Record(funcr.New(func(string, string) { lines++ }, funcr.Options{}), "Watching", err)
		}
		if lines != c.lines {
			t.Errorf("%s: got %d lines, want %d", why, lines, c.lines)
		}
	}
}
