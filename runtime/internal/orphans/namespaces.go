package orphans

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/orphan"
	"github.com/bindery-kcp/bindery/runtime/internal/apiexport"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/deletion"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/runnable"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// Left deletes the namespaces of a tenant that was seen unbinding, except for those that hold something from
// an earlier loss. It leaves all others to the scan that follows the deletion of the tenant's record.
func (k *Keeper) Left(ctx context.Context, record runnable.TenantRecord) error {
	if record.UnboundAt.IsZero() {
		return nil
	}
	left := children.NewBackendTenant(k.Installation, record.ExportID(), record.Cluster)
	namespaces, err := children.ListNamespacesOf(ctx, k.backendClient(), left)
	if err != nil || len(namespaces) == 0 {
		return err
	}
	heldChildren, err := children.HeldChildren(ctx, k.Backend.Endpoint.Informers)
	if err != nil {
		return err
	}
	withHeldChildren := sets.New[string]()
	for owner, held := range heldChildren {
		withHeldChildren.Insert(owner.BackendNamespace())
		for _, child := range held {
			withHeldChildren.Insert(child.GetNamespace())
		}
	}

	evidence := deletion.Evidence{Reason: "TenantLeft", Message: "its tenant was seen unbinding, and live lists confirm that"}
	for _, namespace := range namespaces {
		if children.IsHeld(namespace.Object) || withHeldChildren.Has(namespace.GetName()) {
			continue
		}
		if err := deletion.Delete(ctx, k.backendClient(), namespace.Object, evidence); err != nil {
			return err
		}
	}
	return nil
}

// A scan is one pass over a backend.
type scan struct {
	*Keeper
	records *cache.Informer
	reports *cache.Informer

	// namespaces are this installation's, by name.
	namespaces map[string]children.Namespace
	// bound caches the result of the one call of ListBound that a scan makes for each export.
	bound map[string]boundResult
	// orphans are what the scan has found held.
	orphans []orphan.Orphan
	// nextDue is the time until the next scan.
	nextDue time.Duration
}

type boundResult struct {
	apiexport.BoundClusters
	err error
}

func (s *scan) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	if err := errors.Join(s.records.WaitUntilReadable(ctx), s.reports.WaitUntilReadable(ctx)); err != nil {
		return err
	}
	// The namespaces are listed before the bindings, so that the namespace of a new tenant cannot look orphaned.
	listed, err := children.ListNamespaces(ctx, s.backendClient())
	if err != nil {
		return err
	}

	s.namespaces = map[string]children.Namespace{}
	s.bound = map[string]boundResult{}
	heldTenants := sets.New[children.BackendTenant]()
	var firstErr error
	for _, namespace := range listed {
		if !s.isOurs(namespace.Tenant) {
			s.retrySoonIfExportIsUnknown(namespace.Tenant.Export)
			continue
		}
		s.namespaces[namespace.GetName()] = namespace
		if err := s.syncNamespace(ctx, namespace); err != nil && firstErr == nil {
			firstErr = fmt.Errorf("the namespace %s: %w", namespace.GetName(), err)
		}
		if children.IsHeld(namespace.Object) {
			heldTenants.Insert(namespace.Tenant)
		}
	}
	s.mu.Lock()
	s.heldTenants = heldTenants
	s.mu.Unlock()
	return errors.Join(firstErr, s.report(ctx))
}

// retrySoonIfExportIsUnknown brings the next scan forward while a newly added export has not been read yet.
func (s *scan) retrySoonIfExportIsUnknown(export string) {
	if isNew := time.Since(s.addedAt(export)) < routineScanInterval; isNew && s.Exports.Current(export) == nil {
		s.nextDue = min(s.nextDue, failedScanInterval)
	}
}

// syncNamespace releases a namespace whose tenant is there. Otherwise it holds it, or deletes it once that is due.
func (s *scan) syncNamespace(ctx context.Context, namespace children.Namespace) error {
	t := namespace.Tenant
	obj := namespace.Object
	if s.Table.Get(tenant.NameOf(t.Export, t.Cluster)) != nil {
		return children.Release(ctx, s.backendClient(), obj)
	}
	// A tenant that has a record is on another replica's shard, is out of sight, or is about to get its Left.
	isRecordedBy := func(hook string) bool { return runnable.IsRecorded(s.records, hook, t.Export, t.Cluster) }
	if isRecordedBy(s.HookName()) || isRecordedBy(PlacementHook) {
		return children.Release(ctx, s.backendClient(), obj)
	}

	if s.isDeletionRequested(s.orphanOf(namespace)) {
		if err := children.RequestDeletion(ctx, s.backendClient(), obj); err != nil {
			return err
		}
	}
	remaining, evidence := s.Retention.Remaining(obj)
	if remaining > 0 {
		s.nextDue = min(s.nextDue, remaining)
	}
	if remaining > 0 && children.IsHeld(obj) {
		return nil
	}

	isBound, err := s.isBound(ctx, t)
	switch {
	case err != nil:
		return err
	case isBound:
		return children.Release(ctx, s.backendClient(), obj)
	case remaining == 0:
		return s.deleteNamespace(ctx, namespace, evidence)
	default:
		return s.holdNamespace(ctx, namespace)
	}
}

func (s *scan) deleteNamespace(ctx context.Context, namespace children.Namespace, evidence deletion.Evidence) error {
	ctx = logr.NewContext(ctx, s.loggerFor(ctx, namespace))
	if err := deletion.Delete(ctx, s.backendClient(), namespace.Object, evidence, deletion.IfUnchanged(namespace.Object)); err != nil {
		return err
	}
	delete(s.namespaces, namespace.GetName())
	return nil
}

func (s *scan) holdNamespace(ctx context.Context, namespace children.Namespace) error {
	// The change is made on a copy, so that a namespace whose mark cannot be stored is not reported as marked.
	marked, _ := namespace.DeepCopyObject().(client.Object)
	if err := children.Hold(ctx, s.backendClient(), marked); err != nil {
		return fmt.Errorf("it is kept, but cannot be marked as held: %w", err)
	}
	namespace.SetAnnotations(marked.GetAnnotations())
	telemetry.Warn(s.loggerFor(ctx, namespace), "Holding the namespace of a tenant that is gone, since it may have the last copy of its data",
		"backendNamespace", namespace.GetName())
	return nil
}

func (s *scan) loggerFor(ctx context.Context, namespace children.Namespace) logr.Logger {
	return logr.FromContextOrDiscard(ctx).WithValues("backend", s.Name,
		"export", namespace.Tenant.Export, "workspace", namespace.Workspace, "cluster", namespace.Tenant.Cluster.String())
}

// isBound reports whether live lists show a tenant's binding.
func (s *scan) isBound(ctx context.Context, t children.BackendTenant) (bool, error) {
	result, ok := s.bound[t.Export]
	if !ok {
		result.BoundClusters, result.err = s.Exports.ListBound(ctx, t.Export, nil)
		s.bound[t.Export] = result
	}
	if errors.Is(result.err, apiexport.ErrWithdrawn) {
		return false, listwatch.ErrPending // The export has been withdrawn since the scan began.
	}
	return result.Clusters.Has(t.Cluster), result.err
}
