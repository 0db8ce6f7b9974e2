package tenants

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/tenancy/internal/owner"
)

// A site is one workspace that Bindery has made or is about to make, with its record.
type managedWorkspace struct {
	*Controller
	// record is nil if there is none.
	record        *v1alpha1.WorkspaceRecord
	owner         *owner.Owner
	parent, child client.Client
}

// recordName is stored, so it must never change.
func recordName(parent, name string) string { return parent + "." + name }

func (s *managedWorkspace) path() string { return s.record.Spec.ParentPath + ":" + s.record.Spec.Name }

// load asks the server, since a token that was issued a moment ago must not be issued again.
func (s *managedWorkspace) load(ctx context.Context, parent, name string) error {
	record := &v1alpha1.WorkspaceRecord{}
	err := s.live.Get(ctx, client.ObjectKey{Name: recordName(parent, name)}, record)
	if s.record = nil; err == nil {
		s.record = record
	}
	return client.IgnoreNotFound(err)
}

func (s *managedWorkspace) storeIfChanged(ctx context.Context, before *v1alpha1.WorkspaceRecord) error {
	if equality.Semantic.DeepEqual(before, s.record) {
		return nil
	}
	err := s.cached.Update(ctx, s.record)
	if err != nil {
		s.record = before
	}
	return err
}

func (s *managedWorkspace) edit(ctx context.Context, change func(*v1alpha1.WorkspaceRecord)) error {
	before := s.record.DeepCopy()
	change(s.record)
	return s.storeIfChanged(ctx, before)
}

func (s *managedWorkspace) dropRecord(ctx context.Context) error {
	err := s.cached.Delete(ctx, s.record, client.Preconditions{UID: &s.record.UID, ResourceVersion: &s.record.ResourceVersion})
	if err = client.IgnoreNotFound(err); err == nil {
		s.perParentLimit.leave(s.record.Spec.Parent, s.record.Spec.Name)
		s.record = nil
	}
	return err
}

// attach gives the Tenant a record: a new one, or with the operator's approval that of a retained workspace.
func (p *reconciliation) attach(ctx context.Context, plan *v1alpha1.PlanSpec, errPlan error) error {
	t := p.Object
	if p.record != nil {
		// Another replica may have met a newer Tenant of this name than the cache here has.
		live := &v1alpha1.Tenant{}
		if err := p.APIReader.Get(ctx, client.ObjectKeyFromObject(t), live); err != nil || live.UID != t.UID || p.record.Status.Tenant == string(t.UID) && live.DeletionTimestamp != nil {
			return cmp.Or(err, provisioningError("Replaced", "The Tenant has been deleted."))
		}
		if err := p.end(ctx); err != nil {
			return err
		}
	}
	if errPlan != nil {
		return errPlan
	}
	if err := p.sweeper.Await(ctx, p.Tenant); err != nil {
		return err
	}
	if p.record == nil {
		return p.admit(ctx, plan)
	}
	if p.record.Spec.ApprovedFor != string(t.UID) {
		return pendingError("AwaitingApproval", `The workspace %s was retained from an earlier Tenant. Delete it, or ask the provider to run: kubectl patch workspacerecord %s --type merge -p '{"spec":{"approvedFor":%q}}'`,
			p.path(), p.record.Name, t.UID)
	}
	return p.edit(ctx, func(r *v1alpha1.WorkspaceRecord) {
		r.Spec.ApprovedFor, r.Status.State, r.Status.Tenant = "", v1alpha1.RecordAttached, string(t.UID)
		r.Status.Credentials = newCredentials(t.Spec.Revoke)
	})
}

// admit makes the record of a new workspace, before that is created.
func (p *reconciliation) admit(ctx context.Context, plan *v1alpha1.PlanSpec) error {
	t, parent := p.Object, p.Tenant.Cluster.String()
	if workspace, err := p.getWorkspace(ctx, parent, t.Name); err != nil {
		return err
	} else if workspace != nil {
		return nameTaken(t.Name)
	}
	var cached v1alpha1.WorkspaceRecordList
	if err := p.cached.List(ctx, &cached, client.MatchingFields{parentIndex: parent}, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	if !p.perParentLimit.take(parent, t.Name, cached.Items, p.MaxPerParent) {
		return failedError("LimitReached", "%s has the limit of %d workspaces from Tenants, retained ones included. Delete one.", p.Tenant.Path, p.MaxPerParent)
	}
	p.record = &v1alpha1.WorkspaceRecord{
		ObjectMeta: metav1.ObjectMeta{Name: recordName(parent, t.Name), Labels: map[string]string{v1alpha1.ParentLabel: parent}},
		Spec:       v1alpha1.WorkspaceRecordSpec{Parent: parent, ParentPath: p.Tenant.Path.String(), Name: t.Name, Nonce: rand.Text()},
		Status: v1alpha1.WorkspaceRecordStatus{
			State: v1alpha1.RecordAttached, Tenant: string(t.UID), Credentials: newCredentials(t.Spec.Revoke),
		},
	}
	for _, b := range plan.Bindings {
		p.record.Status.Bindings = append(p.record.Status.Bindings, refOf(b))
	}
	slices.Sort(p.record.Status.Bindings)
	return p.cached.Create(ctx, p.record)
}

// recorded is for the Sweeper.
func (s *Controller) recorded(ctx context.Context, sweep provider.Sweep) (provider.Records, error) {
	parent := sweep.Tenant
	var records v1alpha1.WorkspaceRecordList
	from, filter := client.Reader(s.cached), client.ListOption(client.MatchingFields{parentIndex: parent.Cluster.String()})
	if sweep.Last {
		from, filter = s.live, client.MatchingLabels{v1alpha1.ParentLabel: parent.Cluster.String()}
	}
	err := from.List(ctx, &records, filter)
	open := provider.Records{}
	for _, record := range records.Items {
		if record.Status.State == v1alpha1.RecordAttached {
			open[types.UID(record.Status.Tenant)] = func(ctx context.Context) error {
				return (&managedWorkspace{Controller: s, record: &record}).markEnding(ctx, unseen)
			}
		}
	}
	return open, err
}
