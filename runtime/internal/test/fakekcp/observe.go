package fakekcp

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// Advance moves the clock of the synctest bubble forward, and waits until all that was due has happened.
func Advance(d time.Duration) {
	time.Sleep(d) // The clock is synctest's, so this takes no real time.
	synctest.Wait()
}

// A Journal collects lines from any goroutine: log lines, or the calls of a function under test.
type Journal struct {
	mu    sync.Mutex
	lines []string
}

// Addf adds a line.
func (j *Journal) Addf(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, fmt.Sprintf(format, args...))
}

// Logger returns a logger that adds a line for each message above debug level.
func (j *Journal) Logger() logr.Logger {
	return funcr.New(func(_, line string) { j.Addf("%s", line) }, funcr.Options{})
}

// Count returns the number of lines that contain all of the parts.
func (j *Journal) Count(parts ...string) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	count := 0
	for _, line := range j.lines {
		if containsAll(line, parts) {
			count++
		}
	}
	return count
}

// Expect waits until the synctest bubble is idle, compares the lines with want, and empties the Journal.
func (j *Journal) Expect(t testing.TB, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, j.take(), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("unexpected lines (-want +got):\n%s", diff)
	}
}

// ExpectInAnyOrder is like Expect, for lines that come from several goroutines or from a map.
func (j *Journal) ExpectInAnyOrder(t testing.TB, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, j.take(), cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
		t.Errorf("unexpected lines (-want +got):\n%s", diff)
	}
}

func (j *Journal) take() []string {
	synctest.Wait()
	j.mu.Lock()
	defer j.mu.Unlock()
	lines := j.lines
	j.lines = nil
	return lines
}

// ExpectError fails the test unless err contains want. If want is empty, err must be nil.
func ExpectError(t testing.TB, err error, want string) {
	t.Helper()
	if want == "" && err != nil {
		t.Errorf("unexpected error: %v", err)
	}
	if want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
		t.Errorf("got the error %v, want one that contains %q", err, want)
	}
}
