package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/transport"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
)

// A record is a list that goroutines add to.
type record[T any] struct {
	mu    sync.Mutex
	items []T
}

func (r *record[T]) add(item T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.items = append(r.items, item)
}

func (r *record[T]) all() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.items)
}

func (r *record[T]) where(keep func(T) bool) []T {
	return slices.DeleteFunc(r.all(), func(item T) bool { return !keep(item) })
}

// A journal is a record of what reconcilers have seen.
type journal struct{ record[string] }

func (j *journal) count(entry string) int {
	return len(j.where(func(e string) bool { return e == entry }))
}

func (j *journal) await(t *testing.T, entry string, atLeast int) {
	t.Helper()
	kcptest.Eventually(t, func() error {
		if n := j.count(entry); n < atLeast {
			return fmt.Errorf("have %q %d times, want %d, in %q", entry, n, atLeast, j.all())
		}
		return nil
	})
}

type logLine map[string]any

type logRecord struct{ record[logLine] }

func (r *logRecord) Write(text []byte) (int, error) {
	var line logLine
	err := json.Unmarshal(text, &line)
	r.add(line)
	return len(text), err
}

func (r *logRecord) containing(part string) []logLine {
	return r.where(func(line logLine) bool { return strings.Contains(fmt.Sprint(line), part) })
}

func (r *logRecord) await(t *testing.T, part string) logLine {
	t.Helper()
	kcptest.Eventually(t, func() error { return same(len(r.containing(part)) > 0, true) })
	return r.containing(part)[0]
}

// A requestRecord has "METHOD path" for each request, and can make requests fail. A dry run ends in "?dryRun".
type requestRecord struct {
	record[string]
	// refuse, if set, is asked before each request.
	refuse atomic.Pointer[func(*http.Request) error]
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func (r *requestRecord) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		request := req.Method + " " + req.URL.Path
		if req.URL.Query().Has("dryRun") {
			request += "?dryRun"
		}
		r.add(request)
		if refuse := r.refuse.Load(); refuse != nil {
			err := (*refuse)(req)
			if answer, ok := errors.AsType[statusError](err); ok {
				return &http.Response{StatusCode: answer.code, Header: http.Header{"Retry-After": {answer.retryAfter}}, Body: http.NoBody, Request: req}, nil
			} else if err != nil {
				return nil, err
			}
		}
		return next.RoundTrip(req)
	})
}

// writes returns the requests that may change something, of those whose path has the part.
func (r *requestRecord) writes(part string) []string {
	return r.where(func(request string) bool {
		return !strings.HasPrefix(request, "GET ") && !strings.HasSuffix(request, "?dryRun") && strings.Contains(request, part)
	})
}

// rewriteLines edits the answers to requests whose path ends in suffix. A list and each watch event are one line.
func rewriteLines(suffix string, rewrite func(string) string) transport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			resp, err := next.RoundTrip(req)
			if err == nil && strings.HasSuffix(req.URL.Path, suffix) {
				resp.Body = &rewrittenBody{Closer: resp.Body, lines: bufio.NewReader(resp.Body), rewrite: rewrite}
			}
			return resp, err
		})
	}
}

type rewrittenBody struct {
	io.Closer
	lines   *bufio.Reader
	rewrite func(string) string
	pending bytes.Buffer
}

func (b *rewrittenBody) Read(into []byte) (int, error) {
	if b.pending.Len() == 0 {
		line, err := b.lines.ReadString('\n')
		if line == "" {
			return 0, err
		}
		b.pending.WriteString(b.rewrite(line))
	}
	return b.pending.Read(into)
}
