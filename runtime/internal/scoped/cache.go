package scoped

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	crcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/informer"
	"github.com/bindery-kcp/bindery/runtime/internal/router"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// moreItems marks a list that Limit cut short, in the way of controller-runtime's cache.
const moreItems = "continue-not-supported"

type cache struct{ tenant *tenant.Tenant }

func (c cache) informer(obj runtime.Object) (*informer.Informer, error) {
	kind, err := informer.KindOf(obj, c.tenant.Endpoint.Scheme)
	if err != nil {
		return nil, err
	}
	return c.tenant.Endpoint.Informers.For(kind)
}

func (c cache) readable(ctx context.Context, obj runtime.Object) (*informer.Informer, error) {
	if err := c.tenant.Err(); err != nil {
		return nil, err
	}
	i, err := c.informer(obj)
	if err != nil {
		return nil, err
	}
	if err := i.Await(ctx); err != nil {
		return nil, err
	}
	// kcp hides the objects of a claim that is not in force, which must not read as their absence.
	return i, c.tenant.Terms().Permit(i.Resource())
}

func (c cache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	i, err := c.readable(ctx, obj)
	if err != nil {
		return err
	}
	if !i.Namespaced() {
		key.Namespace = ""
	}
	stored, unfit := i.Read(router.Key{Cluster: c.tenant.Cluster, ObjectKey: key})
	if unfit != nil {
		return fmt.Errorf("%s %s does not fit its Go type: %w", i.Kind.Kind, key, unfit)
	}
	if stored == nil {
		return apierrors.NewNotFound(i.Resource(), key.Name)
	}
	from, into := reflect.ValueOf(stored.DeepCopyObject()), reflect.ValueOf(obj)
	if from.Type() != into.Type() {
		return fmt.Errorf("the cache holds %s as %T, not as %T", i.Kind, stored, obj)
	}
	into.Elem().Set(from.Elem())
	return nil
}

func (c cache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	i, err := c.readable(ctx, list)
	if err != nil {
		return err
	}
	options := new(client.ListOptions).ApplyOptions(opts)
	if options.Continue != "" {
		return errors.New("the cache cannot continue a list; use APIReader to read in pages")
	}
	objects, err := c.byFields(i, options.FieldSelector)
	if err != nil {
		return err
	}
	objects = slices.DeleteFunc(objects, func(obj client.Object) bool {
		return options.Namespace != "" && i.Namespaced() && obj.GetNamespace() != options.Namespace ||
			options.LabelSelector != nil && !options.LabelSelector.Matches(labels.Set(obj.GetLabels()))
	})
	slices.SortFunc(objects, func(a, b client.Object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	list.SetContinue("")
	if options.Limit > 0 && int64(len(objects)) > options.Limit {
		objects = objects[:options.Limit]
		list.SetContinue(moreItems)
	}
	items := make([]runtime.Object, len(objects))
	for n, obj := range objects {
		if items[n] = obj; options.UnsafeDisableDeepCopy == nil || !*options.UnsafeDisableDeepCopy {
			items[n] = obj.DeepCopyObject()
		}
	}
	return meta.SetList(list, items)
}

func (c cache) byFields(i *informer.Informer, selector fields.Selector) ([]client.Object, error) {
	if selector == nil || selector.Empty() {
		return i.List(c.tenant.Cluster), nil
	}
	var objects []client.Object
	for n, want := range selector.Requirements() {
		if want.Operator == selection.NotEquals {
			return nil, fmt.Errorf("the cache can only match fields with =, and %q has !=", selector)
		}
		extract, err := c.tenant.Endpoint.Indexes.Get(i.Kind, want.Field)
		if err != nil {
			return nil, err
		}
		if n == 0 {
			objects = i.Lookup(c.tenant.Cluster, want.Field, want.Value, extract)
		} else {
			objects = slices.DeleteFunc(objects, func(obj client.Object) bool { return !slices.Contains(extract(obj), want.Value) })
		}
	}
	return objects, nil
}

func (c cache) GetInformer(_ context.Context, obj client.Object, _ ...crcache.InformerGetOption) (crcache.Informer, error) {
	i, err := c.informer(obj)
	if err != nil {
		return nil, err
	}
	return view{c.tenant, i}, nil
}

func (c cache) GetInformerForKind(_ context.Context, gvk schema.GroupVersionKind, _ ...crcache.InformerGetOption) (crcache.Informer, error) {
	i, err := c.tenant.Endpoint.Informers.For(informer.Kind{GroupVersionKind: gvk})
	if err != nil {
		return nil, err
	}
	return view{c.tenant, i}, nil
}

func (cache) RemoveInformer(context.Context, client.Object) error {
	return errors.New("one tenant cannot remove an informer that all tenants share")
}

func (cache) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// WaitForCacheSync does not wait. multicluster-runtime calls it while it holds
// a controller's lock, so one slow shard or denied kind would hold up every
// tenant. Each read waits for its own kind instead.
func (cache) WaitForCacheSync(context.Context) bool { return true }

func (c cache) IndexField(_ context.Context, obj client.Object, field string, extract client.IndexerFunc) error {
	kind, err := informer.KindOf(obj, c.tenant.Endpoint.Scheme)
	if err == nil {
		c.tenant.Endpoint.Indexes.Add(c.tenant.Endpoint.Log, kind, field, extract)
	}
	return err
}
