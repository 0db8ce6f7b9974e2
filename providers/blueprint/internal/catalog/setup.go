// Package catalog turns the Blueprints in the provider workspace into running services. It has two parts.
//
// The reconciler runs on the leader. It validates each new version of a Blueprint, publishes the APIExport, and
// stores the version as a BlueprintRevision. The loader runs on every replica. It compiles the stored revisions
// with package graph, and runs one instance.Service for each Blueprint.
package catalog

import (
	"errors"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/coordinator"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/rollout"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/runtime"
)

// Setup adds the reconciler, the loader and the coordinator of rollouts to a manager.
func Setup(m *runtime.Manager) error {
	r := reconciler{manager: m}
	withoutProgress := []predicate.Predicate{predicate.Funcs{UpdateFunc: isMoreThanProgress}}
	_, registerErr := runtime.Register(m, runtime.Controller[*v1alpha1.Blueprint]{
		Name:              "blueprints",
		ProviderWorkspace: true,
		Reconcile:         r.reconcile,
		Finalize:          r.finalize,
		Timeout:           5 * time.Minute,
		Predicates:        withoutProgress,
		Watches: []runtime.Watch{
			{Object: &v1alpha1.Blueprint{}, Predicates: withoutProgress, Map: unavailableBlueprints},
			{Object: &v1alpha1.BlueprintRevision{}, Map: blueprintFromLabel},
			{Object: &apisv1alpha1.APIExport{}, Map: blueprintFromLabel},
		},
	})

	l := newLoader(m)
	reloader := &offering.Reloader{
		Kind:    "Blueprint",
		Watches: []client.Object{&v1alpha1.Blueprint{}, &v1alpha1.BlueprintRevision{}, &apisv1alpha1.APIExport{}},
		Load:    l.load,
	}
	return errors.Join(registerErr, reloader.AddTo(m, "blueprints"), rollout.IndexRecords(m), coordinator.Setup(m, l.serviceOf))
}
