package tenantclient

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// New returns a client that reads from the cache, as far as the cache rules allow, and writes to the server.
func New(t *tenant.Tenant) client.Client { return cachedClient{liveClient: liveClient{tenant: t}} }

// NewForOwner is New for a controller that owns some kinds. Where such a kind has Labels, which must be one label key,
// the client reads the objects with that label from the kind's informer, and all others from the server.
func NewForOwner(t *tenant.Tenant, owns []cache.Kind) client.Client {
	return cachedClient{liveClient: liveClient{tenant: t}, owns: owns}
}

// NewLive returns a client that sends every request to the server.
func NewLive(t *tenant.Tenant) client.Client { return liveClient{tenant: t} }

// APIReader returns a reader that sends every request to the server.
func APIReader(t *tenant.Tenant) client.Reader { return liveClient{tenant: t} }

// A cachedClient is a liveClient that reads from the cache when it can.
type cachedClient struct {
	liveClient
	owns []cache.Kind
}

// A source says where the objects of one kind are read.
type source struct {
	cache tenantCache
	rule  cache.Rule
	// isSuspect is true if the cached objects may have an outdated schema.
	isSuspect bool
}

func (c cachedClient) sourceOf(obj runtime.Object) source {
	kind, _ := cache.KindOf(obj, c.Scheme()) // If the type is unknown, the read that follows reports it.
	for _, owned := range c.owns {
		if owned.GroupVersionKind == kind.GroupVersionKind && owned.Form == kind.Form {
			kind = owned
		}
	}
	isOwnedByLabel := func(owned cache.Kind) bool { return owned.Labels != "" && owned.GroupKind() == kind.GroupKind() }
	if kind.Labels == "" && slices.ContainsFunc(c.owns, isOwnedByLabel) {
		// An informer for another form of the kind would load all the objects that the label is meant to keep out.
		return source{rule: cache.Rule{Never: true}}
	}
	informer := c.tenant.Endpoint.Informers.Get(kind)
	return source{
		cache:     tenantCache{tenant: c.tenant, labels: kind.Labels},
		rule:      c.tenant.Endpoint.CacheRule(kind),
		isSuspect: informer != nil && informer.MayHaveWrongSchema(),
	}
}

func (c cachedClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	from := c.sourceOf(obj)
	if from.rule.Never || !from.rule.Covers(key.Namespace) || from.isSuspect {
		return c.liveClient.Get(ctx, key, obj, opts...)
	}
	err := from.cache.Get(ctx, key, obj, opts...)
	mayExistWithOtherLabels := from.rule.Labels != ""
	if from.cache.labels != "" {
		mayExistWithOtherLabels = !slices.Contains(opts, LabelledOnly)
	}
	if mayExistWithOtherLabels && apierrors.IsNotFound(err) {
		return c.liveClient.Get(ctx, key, obj, opts...)
	}
	return err
}

// LabelledOnly lets Get answer "not found" for an object that may exist without the label of NewForOwner.
var LabelledOnly client.GetOption = labelledOnly{}

type labelledOnly struct{}

func (labelledOnly) ApplyToGet(*client.GetOptions) {}

func (c cachedClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	from := c.sourceOf(list)
	options := new(client.ListOptions).ApplyOptions(opts)
	if from.rule.Never || !from.rule.Covers(options.Namespace) {
		return c.liveClient.List(ctx, list, opts...)
	}
	if label := from.cache.labels; label != "" && !requiresLabel(options.LabelSelector, label) {
		return tenantCache{tenant: c.tenant}.listLive(ctx, list, opts)
	}
	if err := from.cache.List(ctx, list, opts...); err != nil || !from.isSuspect {
		return err
	}
	return c.refreshItems(ctx, list, options.Namespace)
}

// requiresLabel reports whether a selector, which may be nil, matches only objects that have a label.
func requiresLabel(selector labels.Selector, key string) bool {
	if selector == nil {
		return false
	}
	requirements, _ := selector.Requirements()
	return slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return r.Key() == key && !r.Matches(labels.Set{}) })
}

// refreshItems replaces the items of a cached list with the server's copies, and drops those that the server
// no longer has. The cache still selects the items, because the server does not know its field indexes.
func (c cachedClient) refreshItems(ctx context.Context, list client.ObjectList, namespace string) error {
	cached, err := meta.ExtractListWithAlloc(list)
	if err != nil || len(cached) == 0 {
		return err
	}
	kind, err := cache.KindOf(list, c.Scheme())
	if err != nil {
		return err
	}
	// The live list is unstructured, so that an object which does not fit its Go type cannot fail it.
	live := &unstructured.UnstructuredList{}
	live.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := c.liveClient.List(ctx, live, client.InNamespace(namespace)); err != nil {
		return err
	}
	liveByKey := map[client.ObjectKey]map[string]any{}
	for _, item := range live.Items {
		liveByKey[client.ObjectKeyFromObject(&item)] = item.Object
	}

	var refreshed []runtime.Object
	for _, item := range cached {
		obj, _ := item.(client.Object)
		content := liveByKey[client.ObjectKeyFromObject(obj)]
		if content == nil {
			continue
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, obj); err != nil {
			return err
		}
		refreshed = append(refreshed, obj)
	}
	return meta.SetList(list, refreshed)
}
