package tenantclient

import (
	"context"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// Follow calls changed with each change of a kind until ctx ends, and returns once it has had a whole list.
func Follow(ctx context.Context, t *tenant.Tenant, obj client.Object, changed func(before, after client.Object)) error {
	i, err := tenantCache{t}.informer(obj)
	if err != nil {
		return err
	}
	call := func(before, after any) {
		from, _ := before.(client.Object)
		to, _ := after.(client.Object)
		changed(from, to)
	}
	v := tenantInformer{t, i}
	registration, err := v.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) { call(nil, obj) }, UpdateFunc: call, DeleteFunc: func(obj any) { call(obj, nil) },
	})
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = v.RemoveEventHandler(registration) }) // It is this view's own.
	// A kind whose CRD is missing counts as synced, which must not pass for an empty list.
	for !i.Listed() {
		if !async.Sleep(ctx, 20*time.Millisecond) {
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
