package coordinator

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/instance"
	"github.com/bindery-kcp/bindery/runtime"
)

// A census reads all instances of a Blueprint. It is the only work that grows with their number, so it is paced by its
// own duration, and never by the number of events.
const (
	// During a rollout, censuses take at most a tenth of the time. Otherwise they take a hundredth.
	activePauseFactor = 10
	idlePauseFactor   = 100
	minPause          = time.Second
	// livePause is the shortest pause during a rollout for a replica that has to list the shards.
	livePause = 5 * time.Second
	// idlePause is the pause while there is no rollout and this replica hears of no change.
	idlePause = time.Minute

	// maxCounts is the limit of status.instances.
	maxCounts = 128
)

var knownHealths = []v1alpha1.Health{v1alpha1.HealthHealthy, v1alpha1.HealthProgressing, v1alpha1.HealthDegraded, v1alpha1.HealthStopped}

type census struct {
	began time.Time
	err   error
	// counts are sorted.
	counts []v1alpha1.InstanceCount
	// instances has an entry for each instance, if the Blueprint has a rollout. It is nil otherwise.
	// The entry is nil unless the instance says that it is installed.
	instances map[types.UID]*v1alpha1.RolloutInstance
}

// installed yields the instances that say that they are installed.
func (c *census) installed(yield func(v1alpha1.RolloutInstance) bool) {
	for _, i := range c.instances {
		if i != nil && !yield(*i) {
			return
		}
	}
}

// takeCensuses runs until the term ends, or the Blueprint is no longer served.
func (f *follower) takeCensuses(isServed func() bool) {
	for f.ctx.Err() == nil && isServed() {
		taken, wasCached := f.takeCensus()
		took := time.Since(taken.began)
		f.newCensus.Store(taken)
		f.enqueue()
		f.pauseAfterCensus(took, wasCached, taken.err != nil)
	}
}

func (f *follower) pauseAfterCensus(took time.Duration, wasCached, hasFailed bool) {
	shortest := minPause
	changed := f.service.Changed()
	if !wasCached {
		shortest = livePause
		changed = nil // Nothing that a tenant does may make anybody list a shard.
	}
	if hasFailed {
		f.sleep(shortest)
		return
	}
	f.sleep(max(shortest, activePauseFactor*took))

	select {
	case <-f.ctx.Done():
	case <-f.activity:
	case <-time.After(max(idlePause, idlePauseFactor*took)):
	case <-changed:
		// The instance's new status has yet to reach the cache.
		select {
		case <-f.ctx.Done():
		case <-f.activity:
		case <-time.After(max(minPause, idlePauseFactor*took)):
		}
	}
}

func (f *follower) sleep(d time.Duration) {
	select {
	case <-f.ctx.Done():
	case <-time.After(d):
	}
}

// askForCensus has the next one taken as soon as the pace during a rollout allows.
func (f *follower) askForCensus() {
	select {
	case f.activity <- struct{}{}:
	default:
	}
}

func (f *follower) takeCensus() (taken *census, wasCached bool) {
	catalog := f.service.Catalog()
	taken = &census{began: time.Now()}
	if catalog.Rollout != nil {
		taken.instances = map[types.UID]*v1alpha1.RolloutInstance{}
	}
	counts := map[v1alpha1.InstanceCount]int32{}

	count := func(t runtime.Tenant, obj *unstructured.Unstructured) {
		if obj.GetDeletionTimestamp() != nil {
			return
		}
		key := keyOf(obj, catalog)
		counts[key]++
		if taken.instances == nil {
			return
		}
		var installed *v1alpha1.RolloutInstance
		if key.Version != "" {
			installed = &v1alpha1.RolloutInstance{Workspace: t.Path.String(), Cluster: t.Cluster.String(), Name: obj.GetName()}
		}
		taken.instances[obj.GetUID()] = installed
	}
	wasCached, taken.err = f.manager.EachObject(f.ctx, catalog.Latest.Name, catalog.Latest.Kind, count)
	taken.counts = sortedCounts(counts)
	return taken, wasCached
}

// keyOf returns an instance's version and health. A tenant can write any text there, so only known values pass.
func keyOf(obj *unstructured.Unstructured, catalog *instance.Catalog) v1alpha1.InstanceCount {
	key := v1alpha1.InstanceCount{Health: v1alpha1.HealthUnknown}
	if version, _, _ := unstructured.NestedString(obj.Object, "status", "installedVersion"); catalog.ByVersion[version] != nil {
		key.Version = version
	}
	if health, _, _ := unstructured.NestedString(obj.Object, "status", "health"); slices.Contains(knownHealths, v1alpha1.Health(health)) {
		key.Health = v1alpha1.Health(health)
	}
	return key
}

// sortedCounts returns the largest counts that fit into the status, by version and health.
func sortedCounts(counts map[v1alpha1.InstanceCount]int32) []v1alpha1.InstanceCount {
	byName := func(a, b v1alpha1.InstanceCount) int {
		return cmp.Or(cmp.Compare(a.Version, b.Version), cmp.Compare(a.Health, b.Health))
	}
	all := slices.SortedFunc(maps.Keys(counts), func(a, b v1alpha1.InstanceCount) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), byName(a, b))
	})
	all = all[:min(len(all), maxCounts)]
	for i, key := range all {
		all[i].Count = counts[key]
	}
	slices.SortFunc(all, byName)
	return all
}
