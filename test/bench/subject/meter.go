package subject

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bindery-kcp/bindery/test/bench/api"
)

// Figures are what one run measured. Times are in seconds, sizes in bytes.
type Figures struct {
	ColdTime, ColdCPU    float64
	EditCPU, P50, P99    float64
	LiveMemory, PeakRSS  float64
	Goroutines, Requests float64
	// Stopped names the cap that ended the run, if one did.
	Stopped string `json:",omitempty"`
}

// A meter counts the objects and edits that a reconciler has finished.
type meter struct {
	job      Job
	requests atomic.Int64
	seed     maphash.Seed

	mu sync.Mutex
	// objects is dropped once all are seen, so that it does not count as the subject's memory.
	objects      map[uint64]struct{}
	editsFrom    int64
	latencies    map[int64]time.Duration
	warm, edited chan struct{}
}

func newMeter(job Job) *meter {
	return &meter{
		job: job, seed: maphash.MakeSeed(), objects: make(map[uint64]struct{}, job.Objects),
		editsFrom: time.Now().UnixNano(), latencies: make(map[int64]time.Duration, job.Edits),
		warm: make(chan struct{}), edited: make(chan struct{}),
	}
}

// reconciled is called when w needs no more work.
func (m *meter) reconciled(w *api.Widget) { m.count(w.UID, w.Spec.EditedAt) }

func (m *meter) reconciledUnstructured(w *unstructured.Unstructured) {
	editedAt, _, _ := unstructured.NestedInt64(w.Object, "spec", "editedAt")
	m.count(w.GetUID(), editedAt)
}

func (m *meter) count(uid types.UID, editedAt int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.objects != nil {
		if m.objects[maphash.String(m.seed, string(uid))] = struct{}{}; len(m.objects) == m.job.Objects {
			m.objects = nil
			close(m.warm)
		}
		return
	}
	if _, known := m.latencies[editedAt]; !known && editedAt > m.editsFrom {
		if m.latencies[editedAt] = time.Since(time.Unix(0, editedAt)); len(m.latencies) == m.job.Edits {
			close(m.edited)
		}
	}
}

var errMemoryCap = errors.New("memory cap")

func (m *meter) measure(ctx context.Context, out *json.Encoder, start func()) error {
	f, err := m.coldStart(ctx, start)
	if err == nil {
		err = m.edits(ctx, out, &f)
	}
	if errors.Is(err, errMemoryCap) {
		return out.Encode(Figures{Stopped: err.Error()})
	}
	if err != nil {
		return err
	}
	return out.Encode(f)
}

func (m *meter) coldStart(ctx context.Context, start func()) (Figures, error) {
	stop := m.profile("cold")
	began, cpu := time.Now(), cpuTime()
	go start()
	if err := m.await(ctx, m.warm); err != nil {
		return Figures{}, err
	}
	f := Figures{ColdTime: time.Since(began).Seconds(), ColdCPU: (cpuTime() - cpu).Seconds(), Requests: float64(m.requests.Load())}
	stop()

	// What is left of the start must not be charged to the edits.
	for before := time.Duration(0); cpuTime()-before > 20*time.Millisecond && ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
		before = cpuTime()
	}
	runtime.GC()
	debug.FreeOSMemory()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	f.LiveMemory, f.Goroutines = float64(memory.HeapAlloc+memory.StackInuse), float64(runtime.NumGoroutine())
	if file := m.profileFile("heap"); file != nil {
		return f, errors.Join(pprof.WriteHeapProfile(file), file.Close())
	}
	return f, nil
}

func (m *meter) edits(ctx context.Context, out *json.Encoder, f *Figures) error {
	defer m.profile("edits")()
	cpu := cpuTime()
	if err := errors.Join(out.Encode(f), m.await(ctx, m.edited)); err != nil {
		return err
	}
	f.EditCPU, f.PeakRSS = (cpuTime()-cpu).Seconds()/float64(m.job.Edits), float64(peakRSS())
	m.mu.Lock()
	defer m.mu.Unlock()
	sorted := slices.Sorted(maps.Values(m.latencies))
	f.P50, f.P99 = sorted[len(sorted)/2].Seconds(), sorted[len(sorted)*99/100].Seconds()
	return nil
}

func (m *meter) await(ctx context.Context, done <-chan struct{}) error {
	for peakRSS() <= m.job.MemoryCap {
		select {
		case <-done:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Second):
		}
	}
	return errMemoryCap
}

func (m *meter) profileFile(phase string) *os.File {
	if m.job.Profile == "" {
		return nil
	}
	file, err := os.Create(m.job.Profile + "-" + phase + ".pprof")
	if err != nil {
		panic(err)
	}
	return file
}

func (m *meter) profile(phase string) (stop func()) {
	file := m.profileFile(phase)
	if file == nil || pprof.StartCPUProfile(file) != nil {
		return func() {}
	}
	return func() { pprof.StopCPUProfile(); file.Close() }
}

func usage() (u syscall.Rusage) {
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &u); err != nil {
		panic(err)
	}
	return u
}

func cpuTime() time.Duration {
	u := usage()
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

// peakRSS asks /proc where there is one: on Linux, getrusage also counts the parent's peak from before the exec.
func peakRSS() int64 {
	status, _ := os.ReadFile("/proc/self/status")
	if _, rest, ok := strings.Cut(string(status), "VmHWM:"); ok {
		var kilobytes int64
		if _, err := fmt.Sscan(rest, &kilobytes); err == nil {
			return kilobytes << 10
		}
	}
	return usage().Maxrss
}

type countingTransport struct {
	next  http.RoundTripper
	count *atomic.Int64
}

func (t countingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	t.count.Add(1)
	return t.next.RoundTrip(req)
}
