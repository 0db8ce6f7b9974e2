package multicluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

type fieldIndex struct {
	obj     client.Object
	field   string
	extract client.IndexerFunc
}

// RunProvider engages the clusters of another provider as "<name>#<cluster>", until it fails or ctx ends.
func (c *Coordinator) RunProvider(ctx context.Context, name string, provider multicluster.Provider) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	indexes := c.addProvider(name, provider)
	defer c.removeProvider(name)

	for _, index := range indexes {
		if err := provider.IndexField(ctx, index.obj, index.field, index.extract); err != nil {
			return fmt.Errorf("indexing %q: %w", index.field, err)
		}
	}
	if runnable, ok := provider.(multicluster.ProviderRunnable); ok {
		err := runnable.Start(ctx, prefixingAware{coordinator: c, providerName: name, providerCtx: ctx})
		if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
			return err
		}
	}
	// Some providers return from Start at once, and go on in the background.
	<-ctx.Done()
	return nil
}

// addProvider registers a provider, and returns the indexes that it has missed.
func (c *Coordinator) addProvider(name string, provider multicluster.Provider) []fieldIndex {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.providers == nil {
		c.providers = map[string]multicluster.Provider{}
	}
	c.providers[name] = provider
	return slices.Clone(c.indexes)
}

func (c *Coordinator) removeProvider(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.providers, name)
}

// A prefixingAware passes a provider's clusters to the Coordinator, with the provider's name in front of theirs.
type prefixingAware struct {
	coordinator  *Coordinator
	providerName string
	// providerCtx ends when the provider stops. Its clusters are disengaged then, whatever their own contexts.
	providerCtx context.Context
}

func (a prefixingAware) Engage(ctx context.Context, name multicluster.ClusterName, cl cluster.Cluster) error {
	ctx, cancel := context.WithCancel(ctx)
	stopFollowingProvider := context.AfterFunc(a.providerCtx, cancel)
	context.AfterFunc(ctx, func() { stopFollowingProvider() })
	return a.coordinator.Engage(ctx, tenant.NameOf(a.providerName, logicalcluster.Name(name)), cl)
}
