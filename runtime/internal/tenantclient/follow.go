package tenantclient

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

const listPollPeriod = 20 * time.Millisecond

// Follow calls changed with each of the tenant's objects of obj's kind, and then with each change until
// ctx ends. before is nil for a new object, and after is nil for a deleted one. Follow returns once
// changed has been called for a complete list.
func Follow(ctx context.Context, t *tenant.Tenant, obj client.Object, changed func(before, after client.Object)) error {
	shared, err := tenantCache{tenant: t}.informerFor(obj)
	if err != nil {
		return err
	}
	registration := tenantInformer{tenant: t, shared: shared}.register(changeHandler(changed), 0)
	context.AfterFunc(ctx, registration.remove)

	// A kind whose CRD is missing counts as synced too, and that must not pass for an empty list.
	for !shared.HasListed() {
		if !async.Sleep(ctx, listPollPeriod) {
			return ctx.Err()
		}
	}
	select {
	case <-registration.HasSyncedChecker().Done():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// changeHandler adapts one function to client-go's ResourceEventHandler.
type changeHandler func(before, after client.Object)

func (h changeHandler) OnAdd(obj any, _ bool) { h.OnUpdate(nil, obj) }

func (h changeHandler) OnDelete(obj any) { h.OnUpdate(obj, nil) }

func (h changeHandler) OnUpdate(oldObj, newObj any) {
	before, _ := oldObj.(client.Object)
	after, _ := newObj.(client.Object)
	h(before, after)
}
