package backends

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bindery-kcp/bindery/internal/records"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/deletion"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// A record is deleted once its backend has no child of the namespace's objects, so that the next one is placed anew.

var (
	errInUse = errors.New("another object of the namespace is being reconciled")

	nothingIsLeft = deletion.Evidence{
		Reason:  "PlacementEmpty",
		Message: "it is only the record of a placement, and live lists show no child in its backend",
	}
)

// KeepRecord keeps the record of an owner's namespace from being deleted until done is called, because the caller may be
// about to create children.
func (p *Placer) KeepRecord(owner children.Owner) (done func(), err error) {
	key := keyOf(owner)
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, isReleasing := p.releasing[key]; isReleasing {
		return nil, apierrors.NewConflict(corev1.Resource("configmaps"), key.ConfigMapName(), errInUse)
	}
	p.reconciles[key]++
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.reconciles[key]--
		if p.reconciles[key] == 0 {
			delete(p.reconciles, key)
		}
	}, nil
}

// ReleaseIfEmpty deletes the record of an owner's namespace, if the namespace has nothing left in its backend.
// mustRetry is true if other reconciles have kept it from finding that out.
func (p *Placer) ReleaseIfEmpty(ctx context.Context, owner children.Owner) (mustRetry bool, err error) {
	record, ok := p.cached(keyOf(owner))
	if !ok {
		return false, nil
	}
	_, err = p.release(ctx, record, 0)
	if errors.Is(err, errInUse) {
		return true, nil
	}
	return false, err
}

// Vacate deletes the records that name a backend. It returns an error if one of them still has children.
func (p *Placer) Vacate(ctx context.Context, backend string) error {
	if err := p.WaitUntilReadable(ctx); err != nil {
		return err
	}
	for _, obj := range p.informer.List(p.informer.SingleCluster) {
		record, ok := records.ReadPlacement(obj)
		if !ok || !slices.Contains(record.Backends, backend) {
			continue
		}
		isReleased, err := p.release(ctx, record, 0)
		if err != nil {
			return fmt.Errorf("it may hold objects of %s: %w", record.Workspace, err)
		}
		if !isReleased {
			return fmt.Errorf("it holds objects of tenants, such as those of the export %s in %s", record.Export, record.Workspace)
		}
	}
	return nil
}

// release deletes a record if its backends have no children for it. own is how often the caller relies on the record.
func (p *Placer) release(ctx context.Context, record records.Placement, own int) (isReleased bool, err error) {
	recorded, err := p.backendsOf(record)
	if err != nil {
		return false, err
	}
	owner := children.Owner{
		BackendTenant: children.BackendTenant{Installation: record.Installation, Export: record.Export, Cluster: record.Cluster},
		Namespace:     record.Namespace,
	}
	// Usually the cache shows a child, and no other reconcile has to be held off.
	if slices.ContainsFunc(recorded, func(b Backend) bool { return b.For(nil).HasCachedChildrenOfNamespace(owner) }) {
		return false, nil
	}

	done, err := p.holdOffReconciles(record.PlacementKey, own)
	if err != nil {
		return false, err
	}
	defer done()
	for _, b := range recorded {
		if hasChildren, err := p.hasChildren(ctx, b, owner); hasChildren || err != nil {
			return false, err
		}
	}

	live := tenantclient.NewLive(p.Provider)
	stored, err := records.Get(ctx, live, p.Namespace, record.ConfigMapName())
	if err != nil || stored == nil {
		return err == nil, err
	}
	if current, _ := records.ReadPlacement(stored); !slices.Equal(current.Backends, record.Backends) {
		return false, errInUse
	}
	err = deletion.Delete(ctx, live, stored, nothingIsLeft)
	return err == nil, err
}

func (p *Placer) holdOffReconciles(key records.PlacementKey, own int) (done func(), err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, isReleasing := p.releasing[key]; isReleasing || p.reconciles[key] > own {
		return nil, errInUse
	}
	p.releasing[key] = struct{}{}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.releasing, key)
	}, nil
}
