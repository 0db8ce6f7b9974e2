package runtime

import (
	"cmp"
	"context"
	"errors"
	"reflect"

	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/controller"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// A Watch makes a controller reconcile some of its objects when something else changes. Set exactly one of
// Object, File and Channel.
type Watch struct {
	// Object is an empty object of the kind to watch. By default it is watched in the tenants of the
	// controller's export.
	Object client.Object
	// Export watches Object in the tenants of another export instead. Register starts serving that export.
	Export string
	// ProviderWorkspace watches Object in the provider workspace instead.
	ProviderWorkspace bool
	// Backend watches Object in all namespaces of the backend of that name instead. The Request for Map then has no
	// Tenant, and its clients reach the backend. AnyBackend stands for those in which the controller has placed objects,
	// or for all if it has no Placement.
	Backend string
	// Predicates filter the events of Object. All must pass. They must not block or read from a client.
	Predicates []predicate.Predicate

	// File is the path of a file to watch. It need not exist, and may be replaced by a rename or a symlink swap.
	File string
	// Channel delivers the Targets to reconcile. It is read on every replica, from Start until it is closed.
	Channel <-chan Target

	// Map returns the objects to reconcile for a change. It gets a Request with the changed object, and for an
	// update it is called twice: with the old state and with the new one. For a File, the Request has only
	// ProviderClient. If Map is nil or fails, the change counts as one empty Target.
	Map func(context.Context, Request[client.Object]) ([]Target, error)

	// references and referrerType are set by WatchReferences.
	references   client.IndexerFunc
	referrerType reflect.Type
}

// WatchReferences returns a Watch of obj's kind that reconciles the objects which refer to a changed one. T is the
// controller's type. names returns the names that an object refers to, and must not block or modify the object.
//
// A name is "NAMESPACE/NAME", or "NAME" for an object that is cluster-scoped or in the referrer's namespace.
// In the provider workspace and in a backend, "NAME" matches in every namespace.
func WatchReferences[T client.Object](obj client.Object, names func(T) []string) Watch {
	references := func(referrer client.Object) []string {
		typed, _ := referrer.(T) // Register has checked the type.
		return names(typed)
	}
	return Watch{Object: obj, references: references, referrerType: reflect.TypeFor[T]()}
}

// A Target selects some of a controller's objects.
//
// If Name is empty, it selects all objects, or all in Namespace if that is set. If Cluster is empty, it means
// the tenant in which the change happened, or every tenant if the change happened outside the tenants.
type Target struct {
	Cluster         logicalcluster.Name
	Namespace, Name string
}

func (w Watch) validate() error {
	sources := 0
	for _, isSet := range []bool{w.Object != nil, w.File != "", w.Channel != nil} {
		if isSet {
			sources++
		}
	}
	hasObjectOptions := w.Export != "" || w.ProviderWorkspace || len(w.Predicates) > 0
	switch {
	case sources != 1:
		return errors.New("each needs exactly one of Object, File and Channel")
	case w.Object == nil && hasObjectOptions:
		return errors.New("only a watch of an Object can have an Export, ProviderWorkspace or Predicates")
	case w.Backend != "" && (w.Object == nil || w.Export != "" || w.ProviderWorkspace):
		return errors.New("a watch in a Backend needs an Object, and has no Export or ProviderWorkspace")
	case w.references != nil && w.Map != nil:
		return errors.New("one from WatchReferences has no Map")
	case w.Channel != nil && w.Map != nil:
		return errors.New("a Channel has no Map; send the Targets on it")
	case w.Export != "" && w.ProviderWorkspace:
		return errors.New("one has both Export and ProviderWorkspace; choose one")
	case w.Export != "":
		return validateExportName(w.Export)
	default:
		return nil
	}
}

// toSpec validates and converts a watch of a controller. controllerExport is empty for a controller of the
// provider workspace.
func (w Watch) toSpec(m *Manager, controllerName, controllerExport string) (controller.Watch, error) {
	if err := w.validate(); err != nil {
		return controller.Watch{}, err
	}
	spec := controller.Watch{Map: w.toMapFunc(m, controllerName), References: w.references}
	if w.File != "" {
		spec.Run = w.watchFile
		return spec, nil
	}
	if w.Channel != nil {
		spec.Run = w.readChannel
		return spec, nil
	}

	kind, err := cache.KindOf(w.Object, m.scheme)
	if err != nil {
		return controller.Watch{}, err
	}
	spec.Kind = kind
	spec.Predicates = w.Predicates
	if w.Backend == AnyBackend {
		spec.Table = m.backends.Table
		return spec, nil
	}
	if w.Backend != "" {
		backend, err := m.backend(w.Backend)
		spec.Table = backend.Table
		return spec, err
	}
	if export := cmp.Or(w.Export, controllerExport); export != "" && !w.ProviderWorkspace {
		spec.Table = &m.tenants
		spec.Export = export
	} else {
		spec.Table = &m.providerTable
	}
	return spec, nil
}

func (w Watch) toMapFunc(m *Manager, controllerName string) controller.MapFunc {
	if w.Map == nil {
		return nil
	}
	return func(ctx context.Context, t *tenant.Tenant, obj client.Object) ([]controller.Target, error) {
		req := Request[client.Object]{ProviderClient: m.ProviderClient()}
		if t != nil {
			req = newRequest(m, controllerName, t, obj)
		}
		if w.Backend != "" {
			req.Tenant = Tenant{}
		}
		mapped, err := w.Map(ctx, req)
		var targets []controller.Target
		for _, target := range mapped {
			targets = append(targets, controller.Target(target))
		}
		return targets, err
	}
}

func (w Watch) watchFile(ctx context.Context, changed func(controller.Target)) {
	async.WatchFile(ctx, w.File, func() { changed(controller.Target{}) })
}

func (w Watch) readChannel(ctx context.Context, changed func(controller.Target)) {
	for {
		select {
		case <-ctx.Done():
			return
		case target, open := <-w.Channel:
			if !open {
				return
			}
			changed(controller.Target(target))
		}
	}
}
