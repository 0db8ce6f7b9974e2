package listwatch

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// journalSink writes each call into a journal.
type journalSink struct{ fakekcp.Journal }

func (s *journalSink) BeginList() List[*fakekcp.Widget] { return &journalList{sink: s} }

type journalList struct {
	sink  *journalSink
	count int
}

func (l *journalList) Add(Item[*fakekcp.Widget]) { l.count++ }

func (l *journalList) Complete() { l.sink.Addf("list of %d", l.count) }

func (s *journalSink) Update(item Item[*fakekcp.Widget], deleted bool) {
	s.Addf("%s deleted=%t", nameOf(item), deleted)
}

func (s *journalSink) NoteRestore() { s.Addf("restore") }

func (s *journalSink) ReportHealth(err error) {
	if err == nil {
		s.Addf("healthy")
		return
	}
	s.Addf("failing: %s", apierrors.ReasonForError(err))
}

func startReflector(t *testing.T, kcp *fakekcp.Server, sink Sink[*fakekcp.Widget]) *Reflector[*fakekcp.Widget] {
	t.Helper()
	pool, err := transport.NewPool(transport.Credentials{Config: kcp.Config()}, fakekcp.URL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	r := &Reflector[*fakekcp.Widget]{
		Client: pool.REST,
		Locate: Fixed(Collection{Path: "/clusters/*/apis/example.com/v1/widgets"}),
		New:    NewStruct[fakekcp.Widget],
		Sink:   sink,
		Retry:  async.NewSignal(),
	}
	go r.Run(t.Context())
	synctest.Wait()
	return r
}

func TestReflectorListsOnceAndResumesItsWatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp, sink := fakekcp.New(t), &journalSink{}
		kcp.Put("a", fakekcp.NewWidget("first", ""))
		startReflector(t, kcp, sink)
		kcp.Put("b", fakekcp.NewWidget("second", ""))
		kcp.Delete("a", fakekcp.NewWidget("first", ""))
		sink.Expect(t, "list of 1", "healthy", "second deleted=false", "first deleted=true")

		fakekcp.Advance(5 * time.Minute)
		if watches, others := sink.Count("healthy"), sink.Count()-sink.Count("healthy"); watches < 4 || others > 0 {
			t.Errorf("in five idle minutes: %d new watches and %d other calls", watches, others)
		}
	})
}

func TestReflectorAfterAFailedWatch(t *testing.T) {
	for reason, c := range map[string]struct {
		code int
		want []string
	}{
		"a busy server keeps the resource version valid": {
			code: http.StatusTooManyRequests,
			want: []string{"failing: TooManyRequests", "healthy"},
		},
		"an expired resource version is no failure": {
			code: http.StatusGone,
			want: []string{"list of 0", "healthy"},
		},
		"any other answer is reported, and needs a new list": {
			code: http.StatusInternalServerError,
			want: []string{"failing: InternalError", "list of 0", "healthy"},
		},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				kcp, sink := fakekcp.New(t), &journalSink{}
				startReflector(t, kcp, sink)
				fakekcp.Advance(2 * stableAfter)
				sink.Expect(t, "list of 0", "healthy")

				restore := kcp.Fail(c.code, "watch=true")
				synctest.Wait()
				restore()
				fakekcp.Advance(time.Second)
				sink.Expect(t, c.want...)
			})
		})
	}
}

func TestARestoreBehindALoadBalancerIsNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp, sink := fakekcp.New(t), &journalSink{}
		kcp.Put("a", fakekcp.NewWidget("old", ""))
		restore := kcp.Backup()
		kcp.Put("a", fakekcp.NewWidget("lost", ""))
		kcp.Put("b", fakekcp.NewWidget("lost", ""))
		startReflector(t, kcp, sink)

		restore()
		fakekcp.Advance(time.Minute)
		if sink.Count("restore") != 1 || sink.Count("list of 1") != 1 {
			t.Fatalf("%d restores and %d lists of the restored objects", sink.Count("restore"), sink.Count("list of 1"))
		}
		kcp.Put("a", fakekcp.NewWidget("new", ""))
		synctest.Wait()
		if sink.Count("new deleted=false") != 1 {
			t.Error("the watch is still blind")
		}
	})
}

// kcp ignores the limit of a list with resourceVersion=0.
func TestEveryListIsConsistentAndLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp := fakekcp.New(t)
		kcp.Put("a", fakekcp.NewWidget("w", ""))
		startReflector(t, kcp, &journalSink{}).Relist()
		synctest.Wait()
		lists := slices.DeleteFunc(kcp.Requests(), func(line string) bool { return strings.Contains(line, "watch=true") })
		const path = "GET /clusters/*/apis/example.com/v1/widgets?"
		if diff := cmp.Diff([]string{path + "limit=500", path + "limit=500"}, lists); diff != "" {
			t.Error(diff)
		}
	})
}

func TestRetryEndsALongBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp, sink := fakekcp.New(t), &journalSink{}
		restore := kcp.Fail(http.StatusNotFound)
		r := startReflector(t, kcp, sink)
		fakekcp.Advance(time.Minute)
		if attempts := len(kcp.Requests()); attempts > 16 {
			t.Errorf("%d attempts in a minute: there is no backoff", attempts)
		}

		restore()
		r.Retry.Notify()
		fakekcp.Advance(100 * time.Millisecond)
		if sink.Count("healthy") != 1 {
			t.Error("the reflector is still waiting")
		}
	})
}

func TestSnapshotKeepsItsObjectsWhileTheServerFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp, sink := fakekcp.New(t), &SnapshotSink[*fakekcp.Widget]{}
		expect := func(wantObjects int, wantErr string) {
			t.Helper()
			fakekcp.Advance(time.Second)
			objects, err := sink.Snapshot()
			fakekcp.ExpectError(t, err, wantErr)
			if len(objects) != wantObjects {
				t.Errorf("got %d objects, want %d", len(objects), wantObjects)
			}
		}
		expect(0, ErrPending.Error())
		kcp.Put("a", fakekcp.NewWidget("good", ""))
		startReflector(t, kcp, sink)
		expect(1, "")
		kcp.Put("a", fakekcp.NewUndecodableWidget("bad"))
		expect(1, `cannot decode "bad"`)
		kcp.Delete("a", fakekcp.NewWidget("bad", ""))
		expect(1, "")
		kcp.Fail(http.StatusServiceUnavailable)
		expect(1, "unable to handle the request")
	})
}
