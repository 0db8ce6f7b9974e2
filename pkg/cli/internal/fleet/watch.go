package fleet

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/survey"
)

const (
	// bindingsSchema stands for the APIBindings where the name of a schema is expected.
	bindingsSchema = ""

	pageSize     = 2000
	watchSeconds = 300
)

// Bindings is the Resource of the Sources of bindings.
var Bindings = apisv1alpha1.Resource("apibindings")

// A watch keeps the items of one Source current. client-go's reflector would hold a whole list of objects in memory, and
// would not say when it works again.
type watch struct {
	watcher    *Watcher
	source     Source
	export     *survey.Export
	endpoint   *survey.Endpoint
	schemaName string

	cancel  context.CancelFunc
	done    chan struct{}
	failure atomic.Pointer[error]
	// The watch's goroutine alone uses these two. An object can show that the kind has conditions where its schema does not.
	schemaHasConditions bool
	sawCondition        bool
}

func newWatch(watcher *Watcher, export *survey.Export, endpoint *survey.Endpoint, schemaName string) *watch {
	source := Source{Export: export.Name, URL: endpoint.URL, Resource: Bindings}
	if schemaName != bindingsSchema {
		source.Resource = kcpapi.ResourceOfSchema(schemaName)
	}
	return &watch{watcher: watcher, source: source, export: export, endpoint: endpoint, schemaName: schemaName}
}

func (w *watch) start(ctx context.Context) {
	w.failure.Store(&ErrLoading)
	ctx, w.cancel = context.WithCancel(ctx)
	w.done = make(chan struct{})
	go func() {
		defer close(w.done)
		w.run(ctx)
	}()
}

func (w *watch) stop() {
	w.cancel()
	<-w.done
}

// err returns nil while the watch works.
func (w *watch) err() error {
	err := *w.failure.Load()
	// A shard does not serve a kind until some workspace on it has bound that.
	bindings := Source{Export: w.source.Export, URL: w.source.URL, Resource: Bindings}
	if survey.IsNotServed(err) && w.schemaName != bindingsSchema && w.watcher.Index.Size(bindings) == 0 {
		return nil
	}
	return err
}

func (w *watch) run(ctx context.Context) {
	newBackoff := func() wait.Backoff {
		return wait.Backoff{Duration: time.Second, Factor: 1.5, Steps: 100, Cap: 10 * time.Second}
	}
	backoff := newBackoff()
	for {
		err := w.listAndWatch(ctx)
		if w.err() == nil {
			backoff = newBackoff()
		}
		w.failure.Store(new(apierror.Explain(err)))
		if kcpclient.Sleep(ctx, backoff.Step()) != nil {
			return
		}
	}
}

// listAndWatch returns only with an error.
func (w *watch) listAndWatch(ctx context.Context) error {
	gvr, err := w.resolve(ctx)
	if err != nil {
		return err
	}
	cfg := rest.CopyConfig(w.watcher.workspace.Config)
	cfg.Host = w.source.URL + logicalcluster.Wildcard.RequestPath()
	cfg.Timeout = 0
	client, err := dynamic.NewForConfig(cfg)
	if err != nil {
		return err
	}

	for err == nil {
		err = w.listAndFollow(ctx, client.Resource(gvr))
	}
	return err
}

// listAndFollow returns nil when the kind turns out to have conditions, since the objects without one must then be judged again.
func (w *watch) listAndFollow(ctx context.Context, resource dynamic.ResourceInterface) error {
	hadConditions := w.kindHasConditions()
	resourceVersion, err := w.list(ctx, resource)
	for err == nil && w.kindHasConditions() == hadConditions {
		w.failure.Store(new(error))
		resourceVersion, err = w.follow(ctx, resource, resourceVersion)
	}
	return err
}

func (w *watch) kindHasConditions() bool { return w.schemaHasConditions || w.sawCondition }

func (w *watch) resolve(ctx context.Context) (schema.GroupVersionResource, error) {
	if w.endpoint.Err != nil || w.schemaName == bindingsSchema {
		return Bindings.WithVersion(apisv1alpha1.SchemeGroupVersion.Version), w.endpoint.Err
	}
	versions, err := w.endpoint.ServedVersions(ctx, w.source.Resource)
	if err != nil {
		return schema.GroupVersionResource{}, err
	}
	w.sawCondition = false
	w.schemaHasConditions = w.watcher.workspace.MayHaveConditions(ctx, w.schemaName)
	return w.source.Resource.WithVersion(versions[0]), nil
}

func (w *watch) list(ctx context.Context, resource dynamic.ResourceInterface) (resourceVersion string, err error) {
	listed := sets.New[Key]()
	options := metav1.ListOptions{Limit: pageSize}
	for {
		page, err := resource.List(ctx, options)
		if err != nil {
			return "", err
		}
		for i := range page.Items {
			listed.Insert(keyOf(&page.Items[i]))
			w.put(&page.Items[i])
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			w.watcher.Index.KeepOnly(w.source, listed)
			return page.GetResourceVersion(), nil
		}
	}
}

// follow applies the events of one request, and returns the resource version to go on from.
func (w *watch) follow(ctx context.Context, resource dynamic.ResourceInterface, resourceVersion string) (string, error) {
	options := metav1.ListOptions{ResourceVersion: resourceVersion, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(watchSeconds))}
	events, err := resource.Watch(ctx, options)
	if err != nil {
		return "", err
	}
	defer events.Stop()
	hadConditions := w.kindHasConditions()
	for event := range events.ResultChan() {
		obj, isObject := event.Object.(*unstructured.Unstructured)
		if event.Type == apiwatch.Error || !isObject {
			return "", apierrors.FromObject(event.Object)
		}
		resourceVersion = obj.GetResourceVersion()
		if event.Type == apiwatch.Deleted {
			w.watcher.Index.Remove(w.source, keyOf(obj))
		} else if event.Type != apiwatch.Bookmark {
			w.put(obj)
		}
		if w.kindHasConditions() != hadConditions {
			break
		}
	}
	// A server that ends each watch at once must not cause a tight loop.
	return resourceVersion, kcpclient.Sleep(ctx, time.Second)
}

func keyOf(obj *unstructured.Unstructured) Key {
	return Key{Cluster: logicalcluster.From(obj), Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

func (w *watch) put(obj *unstructured.Unstructured) {
	item := &Item{
		Source:    w.source,
		Key:       keyOf(obj),
		Kind:      obj.GetKind(),
		Version:   obj.GroupVersionKind().Version,
		CreatedAt: obj.GetCreationTimestamp().Time,
	}
	if w.schemaName != bindingsSchema {
		judged := survey.Object{Unstructured: *obj}
		w.sawCondition = w.sawCondition || judged.HasReadyCondition()
		item.Readiness = judged.Readiness(w.kindHasConditions())
	} else if item.Binding = w.bindingOf(obj); item.Binding == nil {
		w.watcher.Index.Remove(w.source, item.Key)
		return
	}
	w.watcher.Index.Put(item)
}

// bindingOf returns nil for a binding to another export.
func (w *watch) bindingOf(obj *unstructured.Unstructured) *Binding {
	var binding apisv1alpha1.APIBinding
	if runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &binding) != nil {
		return nil // kcp has validated it, so this does not happen.
	}
	t := w.endpoint.TenantOf(&binding, w.export.APIExport)
	if t == nil {
		return nil
	}
	return &Binding{Path: safePath(t.Path), State: t.State(), Message: t.StuckReason(), ClaimsNotAccepted: t.UnacceptedClaims()}
}
