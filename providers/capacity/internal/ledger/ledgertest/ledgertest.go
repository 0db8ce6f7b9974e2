// Package ledgertest gives unit tests a loaded Ledger over a fake API server, and builders for its objects.
package ledgertest

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

// A Server is a fake provider workspace. Of all changes, it reports only deletions to the Ledger. So a test can
// make the Ledger's view stale by creating or updating an object directly on the Server.
type Server struct {
	client.Client

	mu       sync.Mutex
	handlers map[schema.GroupVersionKind]func(before, after client.Object)
}

// NewClient returns a fake client that knows the capacity kinds and the core kinds, and has the given objects.
func NewClient(objects ...client.Object) client.Client {
	scheme := kruntime.NewScheme()
	utilruntime.Must(v1alpha1.AddToScheme(scheme))
	utilruntime.Must(corev1.AddToScheme(scheme))
	builder := fake.NewClientBuilder().WithScheme(scheme).WithStatusSubresource(&v1alpha1.Offering{})
	return builder.WithObjects(objects...).Build()
}

// New returns a Ledger that has loaded the given objects, and the Server that stores them.
func New(objects ...client.Object) (*ledger.Ledger, *Server) {
	server := &Server{
		Client:   NewClient(objects...),
		handlers: map[schema.GroupVersionKind]func(before, after client.Object){},
	}
	l := ledger.New(server, server)
	utilruntime.Must(l.Load(context.Background(), server))
	return l, server
}

// FollowProvider implements ledger.Source.
func (s *Server) FollowProvider(ctx context.Context, obj client.Object, changed func(before, after client.Object)) error {
	kind, err := s.GroupVersionKindFor(obj)
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.handlers[kind] = changed
	s.mu.Unlock()

	empty, err := s.Scheme().New(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err != nil {
		return err
	}
	list, _ := empty.(client.ObjectList)
	if err := s.List(ctx, list); err != nil {
		return err
	}
	return meta.EachListItem(list, func(item kruntime.Object) error {
		existing, _ := item.(client.Object)
		changed(nil, existing)
		return nil
	})
}

// Delete deletes an object, and reports that to the Ledger.
func (s *Server) Delete(ctx context.Context, obj client.Object, options ...client.DeleteOption) error {
	kind, err := s.GroupVersionKindFor(obj)
	if err != nil {
		return err
	}
	if err := s.Client.Delete(ctx, obj, options...); err != nil {
		return err
	}

	s.mu.Lock()
	changed := s.handlers[kind]
	s.mu.Unlock()
	changed(obj, nil)
	return nil
}

// Offering returns the Offering "small", with a hold of 15 minutes and a term of an hour.
func Offering() *v1alpha1.Offering {
	return &v1alpha1.Offering{
		ObjectMeta: metav1.ObjectMeta{Name: "small"},
		Spec: v1alpha1.OfferingSpec{
			Price:   v1alpha1.Price{Amount: "1.20", Currency: "EUR", Period: metav1.Duration{Duration: time.Hour}},
			Term:    metav1.Duration{Duration: time.Hour},
			HoldFor: metav1.Duration{Duration: 15 * time.Minute},
		},
	}
}

// Instance returns a free instance of "small".
func Instance(id string) *v1alpha1.Instance {
	return &v1alpha1.Instance{
		ObjectMeta: metav1.ObjectMeta{Name: ledger.InstanceName(id)},
		Spec:       v1alpha1.InstanceSpec{ID: id, Offering: "small"},
	}
}

// Transaction returns a new request for instances of "small", from the tenant with the cluster ID "acme".
func Transaction(id string, count int32) *v1alpha1.Transaction {
	buyer := v1alpha1.Buyer{Cluster: "acme", Path: "root:acme"}
	return &v1alpha1.Transaction{
		ObjectMeta: metav1.ObjectMeta{Name: ledger.TransactionName(buyer, id)},
		Spec: v1alpha1.TransactionSpec{
			Buyer:     buyer,
			ID:        id,
			Offering:  "small",
			Count:     count,
			Nonce:     "nonce-" + id,
			ArrivedAt: metav1.NowMicro(),
		},
	}
}

// Commit puts a transaction into the phase Held or Purchased for the next hour, and makes it the instances' holder.
func Commit(t *v1alpha1.Transaction, phase v1alpha1.Phase, instances ...*v1alpha1.Instance) {
	t.Status.Phase = phase
	t.Status.ExpiresAt = ledger.StoredTime(time.Now().Add(time.Hour))
	if phase == v1alpha1.PhasePurchased {
		t.Spec.Purchase = true
		t.Status.PurchasedAt = ledger.StoredTime(time.Now())
	}
	for _, i := range instances {
		i.Status.Holder = ledger.HolderOf(t)
		t.Status.Instances = append(t.Status.Instances, v1alpha1.SoldInstance{ID: i.Spec.ID})
	}
}
