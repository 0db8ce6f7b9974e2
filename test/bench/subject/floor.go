package subject

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	kcpcache "github.com/kcp-dev/apimachinery/v2/pkg/cache"
	kcpinformers "github.com/kcp-dev/apimachinery/v2/third_party/informers"
	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/bindery-kcp/bindery/test/bench/api"
)

// bare is the least that could serve the fleet: wildcard informers for bindings
// and Widgets, a third for children when it writes, and one work queue.
type bare struct {
	*run
	widgetsAPI, coreAPI *rest.RESTClient
	widgets, children   cache.SharedIndexInformer
	queue               workqueue.TypedRateLimitingInterface[string]
}

func (r *run) floor(ctx context.Context) error {
	scheme := kruntime.NewScheme()
	httpClient, err := rest.HTTPClientFor(r.config)
	if err := errors.Join(err, api.AddToScheme(scheme), apisv1alpha1.AddToScheme(scheme), corev1.AddToScheme(scheme)); err != nil {
		return err
	}
	follow := func(resource schema.GroupVersionResource, prefix string, blank kruntime.Object) (*rest.RESTClient, cache.SharedIndexInformer) {
		cfg := rest.CopyConfig(r.config)
		cfg.Host, cfg.APIPath, cfg.GroupVersion = r.Endpoint, "/clusters/*"+prefix, new(resource.GroupVersion())
		cfg.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
		c, err := rest.RESTClientForConfigAndClient(cfg, httpClient)
		if err != nil {
			panic(err)
		}
		return c, kcpinformers.NewSharedIndexInformer(cache.NewListWatchFromClient(c, resource.Resource, "", fields.Everything()), blank, 0, cache.Indexers{})
	}
	b := &bare{run: r, queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedItemBasedRateLimiter[string]())}
	_, bindings := follow(apisv1alpha1.SchemeGroupVersion.WithResource("apibindings"), "/apis", &apisv1alpha1.APIBinding{})
	b.widgetsAPI, b.widgets = follow(api.GroupVersion.WithResource("widgets"), "/apis", &api.Widget{})
	if r.Subject == UnstructuredFloor {
		b.widgets, err = unstructuredWidgets(r.Endpoint, httpClient)
		if err != nil {
			return err
		}
	}
	sources := []cache.SharedIndexInformer{b.widgets}
	if r.Write {
		b.coreAPI, b.children = follow(corev1.SchemeGroupVersion.WithResource("configmaps"), "/api", &corev1.ConfigMap{})
		sources = append(sources, b.children)
	}
	go bindings.RunWithContext(ctx)
	synced := []cache.InformerSynced{bindings.HasSynced}
	for _, informer := range sources {
		// A child has the key of its Widget.
		if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: b.enqueue, UpdateFunc: func(_, obj any) { b.enqueue(obj) }}); err != nil {
			return err
		}
		go informer.RunWithContext(ctx)
		synced = append(synced, informer.HasSynced)
	}
	cache.WaitForCacheSync(ctx.Done(), synced...)
	for range workers {
		go b.work(ctx)
	}
	<-ctx.Done()
	return nil
}

// unstructuredWidgets returns a wildcard informer that reads with client-go's dynamic client.
func unstructuredWidgets(endpoint string, httpClient *http.Client) (cache.SharedIndexInformer, error) {
	c, err := dynamic.NewForConfigAndClient(&rest.Config{Host: endpoint + "/clusters/*", QPS: -1}, httpClient)
	if err != nil {
		return nil, err
	}
	widgets := c.Resource(api.GroupVersion.WithResource("widgets"))
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (kruntime.Object, error) {
			return widgets.List(ctx, opts)
		},
		WatchFuncWithContext: widgets.Watch,
	}
	return kcpinformers.NewSharedIndexInformer(source, &unstructured.Unstructured{}, 0, cache.Indexers{}), nil
}

func (b *bare) enqueue(obj any) {
	if key, err := kcpcache.MetaClusterNamespaceKeyFunc(obj); err == nil {
		b.queue.Add(key)
	}
}

func (b *bare) work(ctx context.Context) {
	for {
		key, _ := b.queue.Get()
		if err := b.reconcile(ctx, key); err != nil {
			b.queue.AddRateLimited(key)
		} else {
			b.queue.Forget(key)
		}
		b.queue.Done(key)
	}
}

func (b *bare) reconcile(ctx context.Context, key string) error {
	obj, _, err := b.widgets.GetStore().GetByKey(key)
	if w, ok := obj.(*unstructured.Unstructured); ok {
		b.reconciledUnstructured(w)
		return nil
	}
	w, ok := obj.(*api.Widget)
	if !ok {
		return err
	}
	if !b.Write || w.Status.Stamp == stampOf(w) {
		b.reconciled(w)
		return nil
	}
	in := logicalcluster.From(w).Path().RequestPath()
	obj, _, _ = b.children.GetStore().GetByKey(key)
	child, request := childOf(w), b.coreAPI.Post()
	if stored, ok := obj.(*corev1.ConfigMap); ok {
		child, request = stored.DeepCopy(), b.coreAPI.Put().Name(w.Name)
	}
	if child.Data["stamp"] != stampOf(w) {
		fillChild(child, w)
		if err := request.AbsPath(in, "api/v1").Namespace(w.Namespace).Resource("configmaps").Body(child).Do(ctx).Error(); err != nil {
			return err
		}
	}
	return b.widgetsAPI.Patch(types.MergePatchType).AbsPath(in, "apis", api.GroupVersion.String(), "namespaces", w.Namespace, "widgets", w.Name, "status").
		Body(fmt.Appendf(nil, `{"status":{"stamp":%q}}`, stampOf(w))).Do(ctx).Error()
}
