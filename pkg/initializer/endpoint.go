package initializer

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/kcp-dev/logicalcluster/v3"
	mcpcache "github.com/kcp-dev/multicluster-provider/pkg/cache"
	"github.com/kcp-dev/multicluster-provider/pkg/events/recorder"
	"github.com/kcp-dev/multicluster-provider/pkg/handlers"
	mcprovider "github.com/kcp-dev/multicluster-provider/pkg/provider"
	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

const listTimeout = 10 * time.Second

// An endpoint follows the waiting workspaces of one shard. multicluster-provider never tries a URL again after it has
// failed, so each endpoint has a provider of its own, which ends with its first error and is then replaced.
type endpoint struct {
	url      string
	provider *mcprovider.Provider
	// ctx ends when the provider does, with the error as its cause.
	ctx  context.Context
	stop context.CancelCauseFunc
}

// startEndpoint calls enqueue for each workspace that waits at url, until ctx ends.
func (r *runner) startEndpoint(ctx context.Context, url string, enqueue func(request)) (*endpoint, error) {
	e := &endpoint{url: url}
	e.ctx, e.stop = context.WithCancelCause(ctx)
	// The provider reports failures only to its log. The negative verbosity drops its other lines, which hold whole objects.
	log := funcr.New(func(_, line string) { e.stop(errors.New(line)) }, funcr.Options{Verbosity: -1})

	var err error
	e.provider, err = mcprovider.NewProvider(r.manager.ProviderConfig(), r.workspaceType, mcprovider.Options{
		Scheme:                       r.manager.ProviderClient().Scheme(),
		EndpointSliceObject:          &tenancyv1alpha1.WorkspaceType{},
		ExtractURLsFromEndpointSlice: func(client.Object) ([]string, error) { return []string{url}, nil },
		ObjectToWatch:                &corev1alpha1.LogicalCluster{},
		Log:                          &log,
		NewCluster:                   newCluster,
		Handlers:                     handlers.Handlers{addHandler{endpoint: e, enqueue: enqueue}},
	})
	if err != nil {
		e.stop(err)
		return nil, err
	}
	r.providers.Go(func() { e.stop(e.provider.Start(logr.NewContext(e.ctx, logr.Discard()), noControllers{})) })
	return e, nil
}

func newCluster(
	cfg *rest.Config, name logicalcluster.Name, cache mcpcache.WildcardCache, scheme *kruntime.Scheme, _ recorder.EventRecorderGetter,
) (*mcpcache.ScopedCluster, error) {
	return mcpcache.NewScopedInitializingCluster(cfg, name, cache, scheme)
}

// An addHandler enqueues each workspace once. An endpoint shows a workspace only for as long as that waits.
type addHandler struct {
	endpoint *endpoint
	enqueue  func(request)
}

func (h addHandler) OnAdd(obj client.Object) {
	h.enqueue(request{url: h.endpoint.url, cluster: logicalcluster.From(obj)})
}

func (addHandler) OnUpdate(_, _ client.Object) {}

func (addHandler) OnDelete(client.Object) {}

// noControllers is a multicluster.Aware for a provider whose clusters are only looked up.
type noControllers struct{}

func (noControllers) Engage(context.Context, multicluster.ClusterName, cluster.Cluster) error {
	return nil
}

// listWaiting lists up to limit workspaces that wait at an endpoint, or all if limit is 0.
func listWaiting(ctx context.Context, cfg *rest.Config, url string, limit int64) ([]corev1alpha1.LogicalCluster, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	cfg = rest.CopyConfig(cfg)
	cfg.Host = url + logicalcluster.Wildcard.RequestPath()
	cfg.GroupVersion = &corev1alpha1.SchemeGroupVersion
	cfg.APIPath = "/apis"
	cfg.NegotiatedSerializer = codecs
	restClient, err := rest.RESTClientFor(cfg)
	if err != nil {
		return nil, err
	}

	var list corev1alpha1.LogicalClusterList
	err = restClient.Get().Resource("logicalclusters").Param("limit", strconv.FormatInt(limit, 10)).Do(ctx).Into(&list)
	if err != nil {
		return nil, fmt.Errorf("the endpoint %s: %w", url, apierror.Explain(err))
	}
	return list.Items, nil
}

var codecs = serializer.NewCodecFactory(kcpclient.NewScheme()).WithoutConversion()
