package orphans

import (
	"context"
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/orphan"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/deletion"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// maxReportedChildren limits the children that one report names.
const maxReportedChildren = 100

// reportKind returns the kind for an informer that holds only the reports in a namespace.
func reportKind(namespace string) cache.Kind {
	return cache.Kind{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ConfigMap"), Labels: orphan.Label, Namespace: namespace}
}

// report brings the metric and the reports in line with what is held, and passes on the requests to delete children.
func (s *scan) report(ctx context.Context) error {
	heldChildren, readErr := children.HeldChildren(ctx, s.Backend.Endpoint.Informers)
	if errors.Is(readErr, listwatch.ErrPending) {
		return readErr
	}
	for _, namespace := range s.namespaces {
		if children.IsHeld(namespace.Object) {
			s.orphans = append(s.orphans, s.orphanOf(namespace))
		}
	}

	var requestErr error
	for owner, held := range heldChildren {
		namespace, isOurs := s.namespaces[owner.BackendNamespace()]
		// The children in a held namespace stay and go with it.
		if !isOurs || children.IsHeld(namespace.Object) {
			continue
		}
		found := s.orphanOfOwner(namespace, owner, held)
		s.orphans = append(s.orphans, found)
		if s.isDeletionRequested(found) {
			backend := children.Backend{Name: s.Name, Cluster: s.Backend}
			requestErr = errors.Join(requestErr, children.RequestDeletionOfChildren(ctx, backend, owner))
		}
	}

	heldGauge.WithLabelValues(s.Name).Set(float64(len(s.orphans)))
	if readErr != nil {
		// A report that looks outdated may be about the kind that cannot be read.
		return errors.Join(readErr, requestErr, s.writeReports(ctx))
	}
	return errors.Join(requestErr, s.writeReports(ctx), s.deleteOutdatedReports(ctx))
}

// orphanOf describes a held namespace.
func (s *scan) orphanOf(namespace children.Namespace) orphan.Orphan {
	since, _ := children.HeldSince(namespace)
	return s.heldSince(since, orphan.Orphan{
		Export:           namespace.Tenant.Export,
		Cluster:          namespace.Tenant.Cluster.String(),
		Workspace:        namespace.Workspace,
		Namespace:        namespace.TenantNamespace,
		Backend:          s.Name,
		BackendNamespace: namespace.GetName(),
	})
}

// orphanOfOwner describes the held children of one owner. They are held for as long as the one that was marked last.
func (s *scan) orphanOfOwner(namespace children.Namespace, owner children.Owner, held []client.Object) orphan.Orphan {
	names := sets.New[string]()
	var latest time.Time
	for _, child := range held {
		names.Insert(child.GetObjectKind().GroupVersionKind().Kind + "/" + child.GetName())
		if since, _ := children.HeldSince(child); since.After(latest) {
			latest = since
		}
	}
	found := s.orphanOf(namespace)
	found.Kind = owner.Kind
	found.Name = owner.Name
	found.Children = sets.List(names)[:min(names.Len(), maxReportedChildren)]
	return s.heldSince(latest, found)
}

func (s *scan) heldSince(since time.Time, found orphan.Orphan) orphan.Orphan {
	found.HeldSince = since
	found.HeldUntil = since.Add(max(0, time.Duration(s.Retention)))
	return found.WithID()
}

// storedReport returns the cached report of an orphan, or nil.
func (s *scan) storedReport(found orphan.Orphan) *corev1.ConfigMap {
	stored, _ := s.reports.Get(s.reports.KeyOf(found.ConfigMap(s.Namespace))).(*corev1.ConfigMap)
	return stored
}

func (s *scan) isDeletionRequested(found orphan.Orphan) bool {
	stored := s.storedReport(found)
	if stored == nil {
		return false
	}
	reported, ok := orphan.Read(stored)
	return ok && reported.DeletionRequested
}

func (s *scan) writeReports(ctx context.Context) error {
	c := tenantclient.NewLive(s.Provider)
	for _, found := range s.orphans {
		stored := s.storedReport(found)
		found.DeletionRequested = s.isDeletionRequested(found)
		desired := found.ConfigMap(s.Namespace)

		var err error
		if stored == nil {
			err = c.Create(ctx, desired)
		} else if !maps.Equal(stored.Data, desired.Data) {
			desired.ResourceVersion = stored.ResourceVersion
			err = c.Update(ctx, desired)
		}
		// If the cache was behind, its next event causes another scan.
		if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.IsConflict(err) {
			return err
		}
	}
	return nil
}

// deleteOutdatedReports deletes the reports of what is no longer held. It keeps those of an export that is not
// being served, about which the scan has learned nothing.
func (s *scan) deleteOutdatedReports(ctx context.Context) error {
	current := sets.New[string]()
	for _, found := range s.orphans {
		current.Insert(found.ID)
	}
	evidence := deletion.Evidence{Reason: "ReportOutdated", Message: "it is only the report of an orphan, whose owner has come back or whose data has been deleted"}
	for _, stored := range s.reports.List(s.reports.SingleCluster) {
		reported, ok := orphan.Read(stored)
		wasScanned := ok && reported.Backend == s.Name && s.hasExport(reported.Export) && s.Exports.Current(reported.Export) != nil
		if !wasScanned || current.Has(reported.ID) {
			continue
		}
		if err := deletion.Delete(ctx, tenantclient.NewLive(s.Provider), stored, evidence); err != nil {
			return err
		}
	}
	return nil
}
