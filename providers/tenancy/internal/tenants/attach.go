package tenants

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
)

// ensureRecord loads the Tenant's record, and attaches one to the Tenant if it has none.
func (r *reconciliation) ensureRecord(ctx context.Context) error {
	if err := r.loadRecord(ctx, r.Tenant.Cluster.String(), r.Object.Name); err != nil {
		return err
	}
	if r.belongsTo(r.Object.UID) && r.record.Status.State == v1alpha1.RecordAttached {
		return nil
	}

	r.clearStatus()
	if err := r.attachRecord(ctx); err != nil {
		r.record = nil // Any record that was loaded describes an earlier Tenant, and must not show in this one's status.
		return err
	}
	return nil
}

// attachRecord gives the Tenant a new record or, with the operator's approval, that of a retained workspace.
func (r *reconciliation) attachRecord(ctx context.Context) error {
	// A record with this name is left from an earlier Tenant. Its cleanup has to finish first.
	if r.record != nil {
		if err := r.checkTenantIsCurrent(ctx); err != nil {
			return err
		}
		if err := r.cleanUp(ctx); err != nil {
			return err
		}
	}

	if r.planErr != nil {
		return r.planErr
	}
	// The sweeper has to know the parent first. Otherwise nothing would clean the record up if the parent left.
	if err := r.sweeper.Await(ctx, r.Tenant); err != nil {
		return err
	}

	if r.record == nil {
		return r.createRecord(ctx)
	}
	return r.adoptRetained(ctx)
}

// checkTenantIsCurrent reads the Tenant live. If this replica's cache is behind, the record may belong to a newer
// Tenant of the same name, whose workspace must not be cleaned up.
func (r *reconciliation) checkTenantIsCurrent(ctx context.Context) error {
	live := &v1alpha1.Tenant{}
	if err := r.APIReader.Get(ctx, client.ObjectKeyFromObject(r.Object), live); err != nil {
		return err
	}

	replaced := live.UID != r.Object.UID
	beingFinalized := r.belongsTo(r.Object.UID) && live.DeletionTimestamp != nil
	if replaced || beingFinalized {
		return provisioningError("Replaced", "The Tenant has been deleted.")
	}
	return nil
}

// adoptRetained attaches the record of a retained workspace to the Tenant, if the operator has approved that.
func (r *reconciliation) adoptRetained(ctx context.Context) error {
	tenant := r.Object
	if r.record.Spec.ApprovedFor != string(tenant.UID) {
		command := fmt.Sprintf(`kubectl patch workspacerecord %s --type merge -p '{"spec":{"approvedFor":%q}}'`,
			r.record.Name, tenant.UID)
		return pendingError("AwaitingApproval",
			"The workspace %s was retained from an earlier Tenant. Delete it, or ask the provider to run: %s", r.path(), command)
	}

	return r.updateRecord(ctx, func(record *v1alpha1.WorkspaceRecord) {
		record.Spec.ApprovedFor = ""
		record.Status.State = v1alpha1.RecordAttached
		record.Status.Tenant = string(tenant.UID)
		record.Status.Credentials = newCredentials(tenant.Spec.Revoke)
	})
}

// createRecord creates the record for a new workspace. That comes before the Workspace itself,
// so that a crash cannot leave a workspace that Bindery does not know to be its own.
func (r *reconciliation) createRecord(ctx context.Context) error {
	parent := r.Tenant.Cluster.String()
	name := r.Object.Name
	existing, err := r.getWorkspace(ctx, parent, name)
	if err != nil {
		return err
	}
	if existing != nil {
		return nameTakenError(name)
	}

	var records v1alpha1.WorkspaceRecordList
	err = r.providerClient.List(ctx, &records, client.MatchingFields{parentIndex: parent}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return err
	}
	if !r.limit.reserve(parent, name, records.Items, r.MaxPerParent) {
		return failedError("LimitReached",
			"%s has the limit of %d workspaces from Tenants, retained ones included. Delete one.", r.Tenant.Path, r.MaxPerParent)
	}

	r.record = r.newRecord()
	return r.providerClient.Create(ctx, r.record)
}

func (r *reconciliation) newRecord() *v1alpha1.WorkspaceRecord {
	var bindings []string
	for _, b := range r.plan.Bindings {
		bindings = append(bindings, exportRef(b))
	}
	slices.Sort(bindings)

	tenant := r.Object
	parent := r.Tenant.Cluster.String()
	return &v1alpha1.WorkspaceRecord{
		ObjectMeta: metav1.ObjectMeta{
			Name:   recordName(parent, tenant.Name),
			Labels: map[string]string{v1alpha1.ParentLabel: parent},
		},
		Spec: v1alpha1.WorkspaceRecordSpec{
			Parent:     parent,
			ParentPath: r.Tenant.Path.String(),
			Name:       tenant.Name,
			Nonce:      rand.Text(),
		},
		Status: v1alpha1.WorkspaceRecordStatus{
			State:       v1alpha1.RecordAttached,
			Tenant:      string(tenant.UID),
			Bindings:    bindings,
			Credentials: newCredentials(tenant.Spec.Revoke),
		},
	}
}
