package instance

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/runtime"
)

// Retire starts the controller for the export of a Blueprint that has been deleted. kcp still accepts instances of
// its kind, and the controller tells them that they are not served. It also keeps the runtime cleaning up
// the backends after tenants that leave.
func Retire(m *runtime.Manager, blueprint string, kind schema.GroupVersionKind) (*runtime.Registration, error) {
	return runtime.Register(m, runtime.Controller[*unstructured.Unstructured]{
		Name:      controllerName(blueprint),
		Export:    blueprint,
		Kind:      kind,
		OwnsIn:    offering.CleanUpEverywhere(m),
		Reconcile: reportRetired,
		Finalize:  func(context.Context, request) (reconcile.Result, error) { return reconcile.Result{}, nil },
	})
}

func reportRetired(context.Context, request) (reconcile.Result, error) {
	return reconcile.Result{}, waiting("Retired", "The provider no longer offers this service, so nothing is installed.")
}
