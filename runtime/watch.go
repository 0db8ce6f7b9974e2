package runtime

import (
	"cmp"
	"context"
	"errors"

	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/controller"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// A Watch wakes a controller's objects when something else changes. Set one of Object, File and Channel.
type Watch struct {
	// Object is an empty object of the kind to watch, by default in the tenants of the controller's export.
	Object client.Object
	// Export watches it in the tenants of another export, and serves that.
	Export string
	// ProviderWorkspace watches it in the provider workspace.
	ProviderWorkspace bool
	// Predicates must all pass for a change of an Object to count. They must not block or read.
	Predicates []predicate.Predicate

	// File is the path of a file. It need not exist, and may be replaced by a rename or a symlink swap.
	File string
	// Channel wakes each Target that is sent on it. It is read on every replica, from Start until it is closed.
	Channel <-chan Target

	// Map says which objects a change concerns. Its request is that of the changed object, in its
	// old state and again in its new one. For a File, the request has only ProviderClient.
	// Without Map, or if it fails, a change wakes what the empty Target stands for.
	Map func(context.Context, Request[client.Object]) ([]Target, error)
}

// A Target is some of a controller's objects. An empty Name stands for all objects, of
// Namespace if that is set. An empty Cluster stands for the tenant in which the change
// happened, and for every tenant if it happened elsewhere.
type Target struct {
	Cluster         logicalcluster.Name
	Namespace, Name string
}

func (w Watch) validate() error {
	sources := 0
	for _, set := range []bool{w.Object != nil, w.File != "", w.Channel != nil} {
		if set {
			sources++
		}
	}
	switch {
	case sources != 1:
		return errors.New("each needs exactly one of Object, File and Channel")
	case w.Object == nil && (w.Export != "" || w.ProviderWorkspace || len(w.Predicates) > 0):
		return errors.New("only a watch of an Object can have an Export, ProviderWorkspace or Predicates")
	case w.Channel != nil && w.Map != nil:
		return errors.New("a Channel has no Map; send the Targets on it")
	case w.Export != "" && w.ProviderWorkspace:
		return errors.New("one has both Export and ProviderWorkspace; choose one")
	case w.Export != "":
		return checkExport(w.Export)
	}
	return nil
}

func (w Watch) spec(m *Manager, name, export string) (spec controller.Watch, err error) {
	if err := w.validate(); err != nil {
		return spec, err
	}
	switch {
	case w.File != "":
		spec.Run = func(ctx context.Context, changed func(controller.Target)) {
			async.WatchFile(ctx, w.File, func() { changed(controller.Target{}) })
		}
	case w.Channel != nil:
		spec.Run = w.receive
	default:
		spec.Table, spec.Export, spec.Predicates = &m.tenants, cmp.Or(w.Export, export), w.Predicates
		if w.ProviderWorkspace || spec.Export == "" {
			spec.Table, spec.Export = &m.home, ""
		}
		spec.Kind, err = cache.KindOf(w.Object, m.scheme)
	}
	if w.Map == nil {
		return spec, err
	}
	spec.Map = func(ctx context.Context, t *tenant.Tenant, obj client.Object) (targets []controller.Target, _ error) {
		req := Request[client.Object]{ProviderClient: m.ProviderClient()}
		if t != nil {
			req = newRequest(m, name, t, obj)
		}
		mapped, err := w.Map(ctx, req)
		for _, target := range mapped {
			targets = append(targets, controller.Target(target))
		}
		return targets, err
	}
	return spec, err
}

func (w Watch) receive(ctx context.Context, changed func(controller.Target)) {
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
