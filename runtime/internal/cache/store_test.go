package cache

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/kcp-dev/logicalcluster/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const clusters = 4

func clusterName(n int) logicalcluster.Name { return logicalcluster.Name(fmt.Sprint("cluster", n)) }

func versionOf(obj client.Object) int {
	version, _ := strconv.Atoi(obj.GetResourceVersion())
	return version
}

func parity(obj client.Object) []string { return []string{strconv.Itoa(versionOf(obj) % 2)} }

// A replica rebuilds one cluster from events, and notes each event that does not follow from those before.
type replica struct {
	cluster  logicalcluster.Name
	versions map[Key]int
	faults   []string
}

func (r *replica) Handle(e Event) {
	key := KeyOf(e.Object())
	have, known := r.versions[key]
	switch {
	case key.Cluster != r.cluster:
		r.faults = append(r.faults, fmt.Sprint("an object of ", key.Cluster))
	case known != (e.Old != nil), known && have != versionOf(e.Old), e.New != nil && versionOf(e.New) <= have:
		r.faults = append(r.faults, fmt.Sprintf("%v at version %d: out of order: %+v", key, have, e))
	case known && e.New != nil && e.Old.GetUID() != e.New.GetUID():
		r.faults = append(r.faults, fmt.Sprint(key, " changes its UID in an update"))
	}
	if delete(r.versions, key); e.New != nil {
		r.versions[key] = versionOf(e.New)
	}
}

// A server is the model: a map, whose changes reach the store as events or, after a gap, as a new list.
type server struct {
	random  *rand.Rand
	objects map[Key]client.Object
	version int
}

func (s *server) change(r *Store) {
	key := Key{clusterName(s.random.IntN(clusters)), client.ObjectKey{Namespace: strconv.Itoa(s.random.IntN(2)), Name: strconv.Itoa(s.random.IntN(4))}}
	old := s.objects[key]
	if s.version++; old != nil && s.random.IntN(3) == 0 {
		delete(s.objects, key)
		r.Delete(key, nil)
		return
	}
	obj := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name, ResourceVersion: strconv.Itoa(s.version), UID: types.UID(strconv.Itoa(s.version)),
		Annotations: map[string]string{logicalcluster.AnnotationKey: key.Cluster.String()}, Labels: map[string]string{"parity": strconv.Itoa(s.version % 2)},
	}}
	if old != nil {
		obj.UID = old.GetUID()
	}
	s.objects[key] = obj
	r.Put(obj.DeepCopy())
}

func (s *server) run(r *Store) {
	for range 2000 {
		if s.random.IntN(50) > 0 {
			s.change(r)
			continue
		}
		for range 20 {
			s.change(&Store{})
		}
		var list []client.Object
		for _, obj := range s.objects {
			duplicate, _ := obj.DeepCopyObject().(client.Object)
			list = append(list, duplicate)
		}
		r.Replace(list, nil, false)
	}
}

func (s *server) versions(keep func(Key, client.Object) bool) map[Key]int {
	versions := map[Key]int{}
	for key, obj := range s.objects {
		if keep(key, obj) {
			versions[key] = versionOf(obj)
		}
	}
	return versions
}

func TestHandlersAddedWhileEventsFlowSeeTheirClusterWholeAndInOrder(t *testing.T) {
	for seed := range uint64(30) {
		var r Store
		s := &server{random: rand.New(rand.NewPCG(seed, 0)), objects: map[Key]client.Object{}}
		// The pace handler lets a subscriber go at seeded moments, while the server carries on.
		moments := &pacer{random: rand.New(rand.NewPCG(seed, 1)), now: make(chan struct{}, 100)}
		r.Subscribe(clusterName(0), moments)
		var feeding sync.WaitGroup
		feeding.Go(func() { s.run(&r); close(moments.now) })
		var replicas []*replica
		for range moments.now {
			h := &replica{cluster: clusterName(len(replicas) % clusters), versions: map[Key]int{}}
			r.Subscribe(h.cluster, h)
			r.ByIndex(h.cluster, "parity", "0", parity)
			replicas = append(replicas, h)
		}
		feeding.Wait()
		if len(replicas) < clusters {
			t.Fatalf("seed %d: only %d handlers", seed, len(replicas))
		}

		for _, h := range replicas {
			if want := s.versions(func(key Key, _ client.Object) bool { return key.Cluster == h.cluster }); len(h.faults) > 0 || !maps.Equal(h.versions, want) {
				t.Fatalf("seed %d: %s has %v, want %v; faults: %q", seed, h.cluster, h.versions, want, h.faults)
			}
			indexed := map[Key]int{}
			for _, obj := range r.ByIndex(h.cluster, "parity", "0", parity) {
				if obj.GetLabels()["parity"] == "0" {
					indexed[KeyOf(obj)] = versionOf(obj)
				}
			}
			if want := s.versions(func(key Key, obj client.Object) bool { return key.Cluster == h.cluster && versionOf(obj)%2 == 0 }); !maps.Equal(indexed, want) {
				t.Fatalf("seed %d: the index has %v, want %v", seed, indexed, want)
			}
			r.Unsubscribe(h.cluster, h)
		}
		r.Unsubscribe(clusterName(0), moments)
		if r.Replace(nil, nil, false); len(r.clusters) > 0 || r.HasHandlers() {
			t.Fatalf("seed %d: an empty store keeps %v", seed, slices.Collect(maps.Keys(r.clusters)))
		}
	}
}

type pacer struct {
	random *rand.Rand
	now    chan struct{}
}

func (p *pacer) Handle(Event) {
	if p.random.IntN(25) == 0 && len(p.now) < cap(p.now) {
		p.now <- struct{}{}
	}
}
