package tenantclient

import (
	"errors"
	"fmt"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// A tenantInformer is controller-runtime's cache.Informer for one tenant's part of a shared informer.
type tenantInformer struct {
	tenant *tenant.Tenant
	shared *cache.Informer
}

func (i tenantInformer) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.register(handler, 0), nil
}

func (i tenantInformer) AddEventHandlerWithOptions(
	handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions,
) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.register(handler, ptr.Deref(options.ResyncPeriod, 0)), nil
}

func (i tenantInformer) AddEventHandlerWithResyncPeriod(
	handler toolscache.ResourceEventHandler, resyncPeriod time.Duration,
) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.register(handler, resyncPeriod), nil
}

func (tenantInformer) RemoveEventHandler(registration toolscache.ResourceEventHandlerRegistration) error {
	ours, ok := registration.(*handlerRegistration)
	if !ok {
		return fmt.Errorf("%T is not a registration of this informer", registration)
	}
	ours.remove()
	return nil
}

func (tenantInformer) AddIndexers(toolscache.Indexers) error {
	return errors.New("add indexes with IndexField")
}

func (i tenantInformer) HasSynced() bool { return toolscache.IsDone(i.HasSyncedChecker()) }

func (i tenantInformer) HasSyncedChecker() toolscache.DoneChecker {
	return doneChecker{name: i.shared.Kind.String(), done: i.shared.Synced()}
}

func (i tenantInformer) IsStopped() bool { return i.tenant.Lifetime.Ended() }

type doneChecker struct {
	name string
	done <-chan struct{}
}

func (c doneChecker) Name() string          { return c.name }
func (c doneChecker) Done() <-chan struct{} { return c.done }
