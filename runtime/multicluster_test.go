package runtime

import (
	"testing"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"
)

func TestATenantAtItsCapLosesItsTurns(t *testing.T) {
	q := NewQueueWithCap[mcreconcile.Request](1)(t.Name(), workqueue.DefaultTypedControllerRateLimiter[mcreconcile.Request]())
	defer q.ShutDown()
	add := func(tenant multicluster.ClusterName, name string) {
		req := mcreconcile.Request{ClusterName: tenant}
		req.Name = name
		q.Add(req)
	}
	take := func(want string) mcreconcile.Request {
		t.Helper()
		req, _ := q.Get()
		if req.Name != want {
			t.Fatalf("got %s, want %s", req.Name, want)
		}
		return req
	}
	add("a", "a1")
	add("a", "a2")
	first := take("a1")
	for _, other := range []multicluster.ClusterName{"b", "c", "d"} {
		add(other, other.String())
		take(other.String())
	}
	q.Done(first)
	take("a2")
}
