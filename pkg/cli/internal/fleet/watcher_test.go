package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bindery-kcp/bindery/internal/kcpfake"
	"github.com/bindery-kcp/bindery/internal/survey"
)

// A shard adds watches and outages to the virtual workspace of a fake kcp.
type shard struct {
	*kcpfake.Server
	isDown atomic.Bool
	// widgetEvents feeds the watch of Widgets. An empty text ends that.
	widgetEvents chan string
}

func (s *shard) RoundTrip(req *http.Request) (*http.Response, error) {
	if s.isDown.Load() && strings.HasPrefix(req.URL.Path, kcpfake.EndpointPath) {
		return nil, errors.New("the shard is down")
	}
	if !req.URL.Query().Has("watch") {
		return s.Server.RoundTrip(req)
	}
	var events chan string
	if strings.HasSuffix(req.URL.Path, "/widgets") {
		events = s.widgetEvents
	}
	body, stream := io.Pipe()
	go send(req.Context(), events, stream)
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}, nil
}

func send(ctx context.Context, events <-chan string, stream io.WriteCloser) {
	defer stream.Close()
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-events:
			if _, err := io.WriteString(stream, event); err != nil || event == "" {
				return
			}
		}
	}
}

// watchShard runs a Watcher on a shard whose tenant "a" has two Widgets without conditions.
func watchShard(t *testing.T) (*shard, *Watcher) {
	t.Helper()
	s := &shard{Server: kcpfake.WithExport(), widgetEvents: make(chan string)}
	s.AddTenant("a")
	s.Put("a", kcpfake.Widget, kcpfake.Patch(kcpfake.Widget, "metadata: {name: other}"))
	cfg := s.Config(kcpfake.Provider)
	cfg.Transport = s
	workspace, err := survey.Open(cfg)
	if err != nil {
		t.Fatal(err)
	}
	w := NewWatcher(workspace, nil)
	go w.Run(t.Context())
	return s, w
}

// expectAfterAMinute checks the counts, and that the gaps mention a text, or that there are none if it is empty.
func expectAfterAMinute(t *testing.T, w *Watcher, want Counts, gap string) {
	t.Helper()
	time.Sleep(time.Minute) // The clock is synctest's.
	if got := w.Index.Summary(AllExports).Counts; got != want {
		t.Fatalf("the counts are %+v, want %+v", got, want)
	}
	if gaps := w.Gaps(); (len(gaps) == 0) != (gap == "") || !strings.Contains(fmt.Sprint(gaps), gap) {
		t.Errorf("the gaps are %v, want %q", gaps, gap)
	}
}

func TestAnOutageKeepsWhatWasSeenAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, w := watchShard(t)
		expectAfterAMinute(t, w, Counts{Bindings: 1, Objects: 2}, "")

		s.isDown.Store(true)
		s.widgetEvents <- ""
		deleted := kcpfake.Parse(kcpfake.Widget)
		workspace, err := survey.Open(s.Config("a"))
		if err := errors.Join(err, workspace.Delete(t.Context(), deleted)); err != nil {
			t.Fatal(err)
		}
		expectAfterAMinute(t, w, Counts{Bindings: 1, Objects: 2}, "the shard is down")

		s.isDown.Store(false)
		expectAfterAMinute(t, w, Counts{Bindings: 1, Objects: 1}, "")
	})
}

func TestOneObjectShowsThatItsKindHasConditions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, w := watchShard(t)
		expectAfterAMinute(t, w, Counts{Bindings: 1, Objects: 2}, "")

		ready := kcpfake.Patch(kcpfake.Widget, `{metadata: {annotations: {kcp.io/cluster: a}}, status: {conditions: [{type: Ready, status: "True"}]}}`)
		s.Put("a", ready)
		s.widgetEvents <- `{"type": "MODIFIED", "object": ` + ready + "}"
		expectAfterAMinute(t, w, Counts{Bindings: 1, Objects: 2, NotReady: 1}, "")
	})
}
