package services

import (
	"context"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime"
)

// copyInGo is plainSyncedDatabases as a controller: it copies the same fields both ways, and does nothing else.
func (s *syncer) copyInGo(m *runtime.Manager) error {
	source := &unstructured.Unstructured{}
	source.SetGroupVersionKind(schema.GroupVersionKind{Group: s.group, Version: "v1", Kind: "Database"})
	_, err := runtime.Register(m, runtime.Controller[*unstructured.Unstructured]{
		Name:   "databases",
		Export: "data",
		Kind:   schema.FromAPIVersionAndKind(databaseAPI, "Database"),
		OwnsIn: map[string][]client.Object{"compute": {source}},
		Reconcile: func(ctx context.Context, req runtime.Request[*unstructured.Unstructured]) (reconcile.Result, error) {
			spec, _, _ := unstructured.NestedMap(req.Object.Object, "spec")
			spec["class"] = "small"
			copied := source.DeepCopy()
			copied.SetName(req.Object.GetName())
			copied.Object["spec"] = spec
			if err := req.ApplyIn(ctx, "compute", copied); err != nil {
				return reconcile.Result{}, err
			}
			if status, exists := copied.Object["status"]; exists {
				req.Object.Object["status"] = status
			}
			return reconcile.Result{}, nil
		},
	})
	return err
}

// BenchmarkSync reports the CPU for copying an object, and for finding it unchanged at a start.
func BenchmarkSync(b *testing.B) {
	const objects = 1000
	for _, subject := range []string{"Go", "SyncedResource"} {
		b.Run(subject, func(b *testing.B) {
			s := newSyncer(b)
			_, stop := s.serve(plainSyncedDatabases)
			tenant := s.tenant("data")
			stop()
			for i := range objects {
				tenant.database(fmt.Sprint("db-", i), "size: 1, users: [{name: ada}]")
			}
			r := &rig{B: b, provider: s.Workspace, addToScheme: s.provider().AddToScheme}
			r.backends = map[string]*rest.Config{"compute": counted(s.cluster.Config, &r.writes)}
			setup := s.copyInGo
			if subject != "Go" {
				setup = func(m *runtime.Manager) error { return s.provider().Setup(b.Context(), m) }
			}

			install, stop := r.settle(setup, objects)
			stop()
			unchanged, _ := r.settle(setup, objects)
			writes := r.writes.Load()
			time.Sleep(time.Minute) // This idle minute is what is measured.
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(install.Seconds()*1e3/objects, "CPU-ms/copy")
			b.ReportMetric(unchanged.Seconds()*1e3/objects, "CPU-ms/unchanged")
			b.ReportMetric(float64(r.writes.Load()-writes), "writes/idle-minute")
		})
	}
}
