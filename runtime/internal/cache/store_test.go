package cache

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/kcp-dev/logicalcluster/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file tests the Store against a model: a plain map that is changed at random.

const modelClusters = 4

func clusterName(n int) logicalcluster.Name { return logicalcluster.Name(fmt.Sprint("cluster", n)) }

func versionOf(obj client.Object) int {
	version, _ := strconv.Atoi(obj.GetResourceVersion())
	return version
}

func indexByParity(obj client.Object) []string { return []string{strconv.Itoa(versionOf(obj) % 2)} }

// A checkingHandler rebuilds one cluster from events, and notes each event that does not follow from those before.
type checkingHandler struct {
	cluster  logicalcluster.Name
	versions map[Key]int
	problems []string
}

func (h *checkingHandler) Handle(e Event) {
	key := KeyOf(e.Object())
	if problem := h.check(key, e); problem != "" {
		h.problems = append(h.problems, fmt.Sprintf("%v: %s: %+v", key, problem, e))
	}
	if e.New == nil {
		delete(h.versions, key)
	} else {
		h.versions[key] = versionOf(e.New)
	}
}

func (h *checkingHandler) check(key Key, e Event) (problem string) {
	lastVersion, known := h.versions[key]
	switch {
	case key.Cluster != h.cluster:
		return "it belongs to another cluster"
	case known != (e.Old != nil):
		return "an add or a delete is missing"
	case known && lastVersion != versionOf(e.Old):
		return "an update is missing"
	case e.New != nil && versionOf(e.New) <= lastVersion:
		return "it is out of order"
	case known && e.New != nil && e.Old.GetUID() != e.New.GetUID():
		return "an update changes the UID"
	default:
		return ""
	}
}

// A model is the state of the server. Its changes reach the Store as events or, after a gap, as a new list.
type model struct {
	random  *rand.Rand
	objects map[Key]client.Object
	version int
}

// change creates, updates or deletes a random object, and tells store.
func (m *model) change(store *Store) {
	key := Key{Cluster: clusterName(m.random.IntN(modelClusters))}
	key.Namespace = strconv.Itoa(m.random.IntN(2))
	key.Name = strconv.Itoa(m.random.IntN(maxFewEntries))
	m.version++
	old := m.objects[key]
	if old != nil && m.random.IntN(3) == 0 {
		delete(m.objects, key)
		store.Delete(key, nil)
		return
	}

	obj := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace:       key.Namespace,
		Name:            key.Name,
		ResourceVersion: strconv.Itoa(m.version),
		UID:             types.UID(strconv.Itoa(m.version)),
		Annotations:     map[string]string{logicalcluster.AnnotationKey: key.Cluster.String()},
		Labels:          map[string]string{"parity": strconv.Itoa(m.version % 2)},
	}}
	if old != nil {
		obj.UID = old.GetUID()
	}
	m.objects[key] = obj
	store.Put(obj.DeepCopy(), nil, FromWatch)
}

// relistAfterGap makes changes that store does not see, and then gives it a complete list.
func (m *model) relistAfterGap(store *Store) {
	for range 20 {
		m.change(&Store{})
	}
	list := store.newSnapshot()
	for _, obj := range m.objects {
		duplicate, _ := obj.DeepCopyObject().(client.Object)
		list.add(duplicate, nil)
	}
	list.apply(FromRelist)
}

func (m *model) run(store *Store) {
	for range 2000 {
		if m.random.IntN(50) == 0 {
			m.relistAfterGap(store)
		} else {
			m.change(store)
		}
	}
}

// versionsIn returns the versions of a cluster's objects, and of those with an even version.
func (m *model) versionsIn(cluster logicalcluster.Name) (all, even map[Key]int) {
	all = map[Key]int{}
	even = map[Key]int{}
	for key, obj := range m.objects {
		if key.Cluster != cluster {
			continue
		}
		all[key] = versionOf(obj)
		if versionOf(obj)%2 == 0 {
			even[key] = versionOf(obj)
		}
	}
	return all, even
}

// A sampler sends on its channel for about one event in 25. That gives a test random moments at which to act.
type sampler struct {
	random  *rand.Rand
	moments chan struct{}
}

func (s *sampler) Handle(Event) {
	if s.random.IntN(25) == 0 && len(s.moments) < cap(s.moments) {
		s.moments <- struct{}{}
	}
}

func TestHandlersAddedWhileEventsFlowSeeTheirClusterWholeAndInOrder(t *testing.T) {
	for seed := range uint64(30) {
		var store Store
		m := &model{random: rand.New(rand.NewPCG(seed, 0)), objects: map[Key]client.Object{}}
		sample := &sampler{random: rand.New(rand.NewPCG(seed, 1)), moments: make(chan struct{}, 100)}
		store.Subscribe(clusterName(0), sample)
		go func() {
			m.run(&store)
			close(sample.moments)
		}()

		var handlers []*checkingHandler
		for range sample.moments {
			h := &checkingHandler{cluster: clusterName(len(handlers) % modelClusters), versions: map[Key]int{}}
			store.Subscribe(h.cluster, h)
			store.ByIndex(h.cluster, "parity", "0", indexByParity) // This builds the index while objects change.
			handlers = append(handlers, h)
		}
		if len(handlers) < modelClusters {
			t.Fatalf("seed %d: only %d handlers", seed, len(handlers))
		}

		for _, h := range handlers {
			wantAll, wantEven := m.versionsIn(h.cluster)
			if len(h.problems) > 0 || !maps.Equal(h.versions, wantAll) {
				t.Fatalf("seed %d: %s has %v, want %v; problems: %q", seed, h.cluster, h.versions, wantAll, h.problems)
			}
			if even := evenVersionsByIndex(&store, h.cluster); !maps.Equal(even, wantEven) {
				t.Fatalf("seed %d: the index has %v, want %v", seed, even, wantEven)
			}
			store.Unsubscribe(h.cluster, h)
		}

		store.Unsubscribe(clusterName(0), sample)
		store.newSnapshot().apply(FromRelist)
		if len(store.clusters) > 0 || store.HasHandlers() {
			t.Fatalf("seed %d: an empty store keeps %v", seed, slices.Collect(maps.Keys(store.clusters)))
		}
	}
}

// evenVersionsByIndex also checks each object's label, which it may share with other objects.
func evenVersionsByIndex(store *Store, cluster logicalcluster.Name) map[Key]int {
	versions := map[Key]int{}
	for _, obj := range store.ByIndex(cluster, "parity", "0", indexByParity) {
		if obj.GetLabels()["parity"] == "0" {
			versions[KeyOf(obj)] = versionOf(obj)
		}
	}
	return versions
}
