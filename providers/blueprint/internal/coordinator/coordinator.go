// Package coordinator runs on the leader. It counts each Blueprint's instances, and carries out the decisions of package
// rollout. What it keeps in memory is only a view of stored state, and is built anew in each term of the Lease.
package coordinator

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/instance"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/rollout"
	"github.com/bindery-kcp/bindery/runtime"
)

// startRecheck is how soon a Blueprint is looked at again while this replica has yet to load it.
const startRecheck = time.Second

type request = runtime.Request[*v1alpha1.Blueprint]

type coordinator struct {
	manager      *runtime.Manager
	serviceOf    func(blueprint string) *instance.Service
	registration *runtime.Registration

	mu sync.Mutex
	// term ends when this replica loses the Lease. It is nil while another replica has that.
	term       context.Context
	followers  map[types.UID]*follower
	goroutines sync.WaitGroup
}

// Setup adds the coordinator to a manager. serviceOf returns nil for a Blueprint that is not served.
func Setup(m *runtime.Manager, serviceOf func(blueprint string) *instance.Service) (err error) {
	c := &coordinator{manager: m, serviceOf: serviceOf}
	c.registration, err = runtime.Register(m, runtime.Controller[*v1alpha1.Blueprint]{
		Name:              "rollouts",
		ProviderWorkspace: true,
		SkipReady:         true,
		Reconcile:         c.reconcile,
	})
	return errors.Join(err, m.AddTask(runtime.Task{Name: "rollouts", Run: c.lead}))
}

func (c *coordinator) lead(term context.Context) error {
	c.mu.Lock()
	c.term = term
	c.followers = map[types.UID]*follower{}
	c.mu.Unlock()
	c.registration.Enqueue(runtime.Target{})

	<-term.Done()
	c.mu.Lock()
	c.term = nil
	c.mu.Unlock()
	c.goroutines.Wait()
	return nil
}

func (c *coordinator) reconcile(ctx context.Context, req request) (reconcile.Result, error) {
	b := req.Object
	// While a new spec is being published, a write of the status would make that start over.
	if b.Status.Version == "" || b.Status.ObservedGeneration < b.Generation {
		return reconcile.Result{}, nil
	}
	f := c.followerOf(b)
	if f == nil {
		return reconcile.Result{RequeueAfter: startRecheck}, nil
	}
	return f.step(ctx, req)
}

// followerOf returns nil until this replica leads, and has loaded the version in service.
func (c *coordinator) followerOf(b *v1alpha1.Blueprint) *follower {
	service := c.serviceOf(b.Name)
	if service == nil || service.Catalog().ByVersion[b.Status.Version] == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.term == nil {
		return nil
	}
	if f := c.followers[b.UID]; f != nil {
		return f
	}

	name, uid := b.Name, b.UID
	ctx, stop := context.WithCancel(c.term)
	f := &follower{
		ctx:      ctx,
		manager:  c.manager,
		service:  service,
		store:    rollout.Store{Blueprint: name, Namespace: c.manager.Namespace()},
		enqueue:  func() { c.registration.Enqueue(runtime.Target{Name: name}) },
		activity: make(chan struct{}, 1),
	}
	c.followers[uid] = f
	c.goroutines.Go(func() {
		defer stop()
		f.takeCensuses(func() bool { return c.serviceOf(name) == service })
		deleteMetrics(name)
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.followers, uid)
	})
	return f
}

// recordEvent tells of a rollout's step from one status to the next.
func recordEvent(req request, before, after *v1alpha1.RolloutStatus) {
	switch {
	case before.ID != after.ID:
		req.Eventf(corev1.EventTypeNormal, "RolloutStarted", "Rolling out %s.", rollout.Describe(after.To))
	case before.Phase == after.Phase && before.Wave == after.Wave:
	case after.Phase == v1alpha1.RolloutHalted || after.Phase == v1alpha1.RolloutRolledBack:
		req.Eventf(corev1.EventTypeWarning, "Rollout"+string(after.Phase), "%s", after.Message)
	default:
		req.Eventf(corev1.EventTypeNormal, "Rollout"+string(after.Phase), "%s", after.Message)
	}
}
