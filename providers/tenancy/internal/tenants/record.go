package tenants

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/runtime"
)

// workspaceOwner is the interface of *owner.Owner.
type workspaceOwner interface {
	Client(workspace string) (client.Client, error)
	BindingKind() schema.GroupVersionKind
	Server() (clientcmdapi.Cluster, error)
	VerifyToken(ctx context.Context, cluster, token string) error
	VerifyTokenAt(ctx context.Context, server clientcmdapi.Cluster, token string) error
}

// A managedWorkspace is a workspace that Bindery has created or is about to create, as seen during one reconcile.
// It does not need a Tenant, which may already be gone.
type managedWorkspace struct {
	*Controller
	// record is nil if there is none.
	record *v1alpha1.WorkspaceRecord

	// owner and parent are set by connectToParent, and child by connectToChild.
	owner  workspaceOwner
	parent client.Client
	child  client.Client
}

// recordName returns the name of a WorkspaceRecord. Stored records are found by it, so the formula must never change.
func recordName(parent, name string) string {
	return parent + "." + name
}

// path returns the path of the workspace.
func (w *managedWorkspace) path() string {
	return w.record.Spec.ParentPath + ":" + w.record.Spec.Name
}

// belongsTo reports whether there is a record, and its current or last Tenant has the given UID.
func (w *managedWorkspace) belongsTo(tenant types.UID) bool {
	return w.record != nil && w.record.Status.Tenant == string(tenant)
}

// loadRecord reads the record live. With a cached one, a token that was issued a moment ago would be issued again.
func (w *managedWorkspace) loadRecord(ctx context.Context, parent, name string) error {
	w.record = nil
	record := &v1alpha1.WorkspaceRecord{}
	if err := w.providerReader.Get(ctx, client.ObjectKey{Name: recordName(parent, name)}, record); err != nil {
		return client.IgnoreNotFound(err)
	}
	w.record = record
	return nil
}

// saveRecord writes the record if it differs from before. If the write fails, it resets the record to before.
func (w *managedWorkspace) saveRecord(ctx context.Context, before *v1alpha1.WorkspaceRecord) error {
	if equality.Semantic.DeepEqual(before, w.record) {
		return nil
	}
	if err := w.providerClient.Update(ctx, w.record); err != nil {
		w.record = before
		return err
	}
	return nil
}

// updateRecord applies mutate to the record, and writes it if that has changed anything.
func (w *managedWorkspace) updateRecord(ctx context.Context, mutate func(*v1alpha1.WorkspaceRecord)) error {
	before := w.record.DeepCopy()
	mutate(w.record)
	return w.saveRecord(ctx, before)
}

// deleteRecord deletes the record, unless it has changed since it was read.
func (w *managedWorkspace) deleteRecord(ctx context.Context) error {
	evidence := runtime.Evidence{Reason: "WorkspaceGone", Message: "a live read shows that the parent has no such Workspace"}
	unchanged := client.Preconditions{ResourceVersion: &w.record.ResourceVersion}
	if err := runtime.Delete(ctx, w.providerClient, w.record, evidence, unchanged); err != nil {
		return err
	}
	w.limit.release(w.record.Spec.Parent, w.record.Spec.Name)
	w.record = nil
	return nil
}
