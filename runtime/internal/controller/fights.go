package controller

import (
	"sync"
	"time"

	"k8s.io/utils/lru"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
)

// A fight is another client undoing each of the controller's writes, which makes the controller repeat the write.
// Neither side fails, so there is no backoff. The controller therefore notices that it keeps sending the same write,
// and then reconciles that object less and less often, until a reconcile no longer needs the write.
const (
	// A fight is fightRepeats repeats of one write, each within fightGap of the one before.
	fightRepeats = 5
	fightGap     = 15 * time.Second

	minFightDelay = time.Second
	maxFightDelay = time.Minute
	// rememberedWrites limits the writes that a controller remembers. Those of a fight are always among the latest.
	rememberedWrites = 4096
)

// fights holds a controller's recent writes, and the objects that it is fighting over.
type fights struct {
	mu sync.Mutex
	// recent maps a writeKey to a repeatedWrite.
	recent  *lru.Cache
	ongoing byRequest[fight]
}

type writeKey struct {
	req request
	// target is what was written, such as "the status".
	target string
}

type repeatedWrite struct {
	digest  string
	at      time.Time
	repeats int
}

type fight struct {
	target string
	// message is for the tenant.
	message string
	// generation is the object's. A new spec need not wait.
	generation int64
	delay      time.Duration
	notBefore  time.Time
}

// countRepeat remembers a write, and returns how many times in a row it has been repeated.
func (f *fights) countRepeat(key writeKey, digest string) (repeats int) {
	previous := f.lastWrite(key)
	if previous.digest == digest && time.Since(previous.at) < fightGap {
		repeats = previous.repeats + 1
	}
	f.recent.Add(key, repeatedWrite{digest: digest, at: time.Now(), repeats: repeats})
	return repeats
}

func (f *fights) lastWrite(key writeKey) repeatedWrite {
	cached, _ := f.recent.Get(key)
	write, _ := cached.(repeatedWrite)
	return write
}

func (f *fights) get(req request) (fight, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ongoing.get(req)
}

// prolong starts or continues a fight, with a longer delay than before.
func (f *fights) prolong(req request, current fight) {
	current.delay = min(max(2*current.delay, minFightDelay), maxFightDelay)
	current.notBefore = time.Now().Add(current.delay)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ongoing.set(req, current)
}

func (f *fights) end(req request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ongoing.remove(req)
}

func (f *fights) dropTenant(name multicluster.ClusterName) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ongoing.dropTenant(name)
}
