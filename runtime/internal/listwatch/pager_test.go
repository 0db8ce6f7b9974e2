package listwatch

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/client-go/transport"

	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
	binderytransport "github.com/bindery-kcp/bindery/runtime/internal/transport"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// newPagedReflector returns a Reflector with pages of four objects. wrap may be nil.
func newPagedReflector(t *testing.T, kcp *fakekcp.Server, wrap transport.WrapperFunc) *Reflector[*fakekcp.Widget] {
	t.Helper()
	cfg := kcp.Config()
	cfg.Wrap(wrap)
	pool, err := binderytransport.NewPool(binderytransport.Credentials{Config: cfg}, fakekcp.URL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	return &Reflector[*fakekcp.Widget]{
		Client: pool.REST,
		Locate: Fixed(Collection{Path: "/clusters/*/apis/example.com/v1/widgets", MaxPageSize: 4}),
		New:    NewStruct[fakekcp.Widget],
	}
}

func putWidgets(kcp *fakekcp.Server, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("w%02d", i))
		kcp.Put("a", fakekcp.NewWidget(names[i], ""))
	}
	return names
}

func listNames(t *testing.T, r *Reflector[*fakekcp.Widget]) (names []string, err error) {
	err = r.ListLive(t.Context(), func(item Item[*fakekcp.Widget]) { names = append(names, nameOf(item)) })
	return names, err
}

// cutPage breaks the connection in the answer to one request, after the given share of its bytes.
func cutPage(number int, share float64) transport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(req *http.Request) (*http.Response, error) {
			resp, err := next.RoundTrip(req)
			number--
			if err != nil || number != 0 {
				return resp, err
			}
			defer resp.Body.Close()
			whole, err := io.ReadAll(resp.Body)
			part := string(whole[:int(share*float64(len(whole)))])
			resp.Body = io.NopCloser(io.MultiReader(strings.NewReader(part), iotest.ErrReader(io.ErrUnexpectedEOF)))
			return resp, err
		})
	}
}

func TestAListResumesAfterAPageThatIsCutAnywhere(t *testing.T) {
	for tenths := range 10 {
		synctest.Test(t, func(t *testing.T) {
			kcp := fakekcp.New(t)
			want := putWidgets(kcp, 14)
			got, err := listNames(t, newPagedReflector(t, kcp, cutPage(2, float64(tenths)/10)))
			fakekcp.ExpectError(t, err, "")
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("cut after %d tenths: %s", tenths, diff)
			}
			if starts := len(kcp.Requests()) - len(kcp.Requests("continue=")); starts != 1 {
				t.Errorf("the list was started %d times", starts)
			}
		})
	}
}

func TestAListThatFailsHalfwayIsNeverCompleted(t *testing.T) {
	for reason, code := range map[string]int{"the token has expired": http.StatusGone, "the server is down": http.StatusBadGateway} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				kcp, sink := fakekcp.New(t), &journalSink{}
				putWidgets(kcp, 6)
				restore := kcp.Fail(code, "continue=")
				r := newPagedReflector(t, kcp, nil)
				r.Sink = sink
				go r.Run(t.Context())
				fakekcp.Advance(listTimeout)
				if completed := sink.Count("list of"); completed > 0 {
					t.Fatalf("%d lists were completed without their second page", completed)
				}

				restore()
				fakekcp.Advance(listTimeout)
				if sink.Count("list of") != 1 || sink.Count("list of 6") != 1 {
					t.Error("there is no whole list after the failure")
				}
			})
		})
	}
}

func TestAChangeDuringAListArrivesThroughTheWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp, sink := fakekcp.New(t), &journalSink{}
		putWidgets(kcp, 6)
		deleteBetweenPages := func(next http.RoundTripper) http.RoundTripper {
			return roundTripFunc(func(req *http.Request) (*http.Response, error) {
				if req.URL.Query().Has("continue") {
					kcp.Delete("a", fakekcp.NewWidget("w00", ""))
				}
				return next.RoundTrip(req)
			})
		}
		r := newPagedReflector(t, kcp, deleteBetweenPages)
		r.Sink = sink
		go r.Run(t.Context())
		sink.Expect(t, "list of 6", "healthy", "w00 deleted=true")
	})
}

func TestPageSizeFollowsTheSizeOfObjects(t *testing.T) {
	for reason, c := range map[string]struct {
		pageSize, objects int
		bytes             int64
		want              int
	}{
		"small objects keep the default":       {pageSize: 500, objects: 500, bytes: 500_000, want: 500},
		"objects of 1 MiB fill a page with 8":  {pageSize: 500, objects: 100, bytes: 100 << 20, want: 8},
		"a page grows step by step":            {pageSize: 8, objects: 8, bytes: 8_000, want: 32},
		"an object above the limit still fits": {pageSize: 1, objects: 1, bytes: 2 * pageBytes, want: 1},
		"an empty page":                        {pageSize: 500, bytes: 100, want: 500},
	} {
		r := &Reflector[*thing]{pageSize: c.pageSize}
		r.fitPages(c.objects, c.bytes)
		if r.pageSize != c.want {
			t.Errorf("%s: got %d, want %d", reason, r.pageSize, c.want)
		}
	}
}

func TestUnwantedObjectsAreNotDecoded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp, sink := fakekcp.New(t), &journalSink{}
		putWidgets(kcp, 2)
		kcp.Put("unwanted", fakekcp.NewWidget("listed", ""))
		var decoded []string
		r := newPagedReflector(t, kcp, nil)
		r.Sink = sink
		r.Wants = func(cluster logicalcluster.Name, _ string) bool { return cluster != "unwanted" }
		r.Transform = func(w *fakekcp.Widget) { decoded = append(decoded, w.Name) }
		go r.Run(t.Context())
		synctest.Wait()
		kcp.Put("unwanted", fakekcp.NewWidget("watched", ""))

		sink.Expect(t, "list of 2", "healthy")
		if !slices.Equal(decoded, []string{"w00", "w01"}) {
			t.Errorf("decoded %q", decoded)
		}
	})
}
