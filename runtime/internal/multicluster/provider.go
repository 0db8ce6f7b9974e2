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

// RunProvider serves another provider's clusters as "<name>#<cluster>", until it fails or ctx ends.
func (c *Coordinator) RunProvider(ctx context.Context, name string, provider multicluster.Provider) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c.mu.Lock()
	if c.providers == nil {
		c.providers = map[string]multicluster.Provider{}
	}
	c.providers[name] = provider
	indexes := slices.Clone(c.indexes)
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.providers, name)
	}()
	for _, index := range indexes {
		if err := provider.IndexField(ctx, index.obj, index.field, index.extract); err != nil {
			return fmt.Errorf("indexing %q: %w", index.field, err)
		}
	}
	// Some providers return from Start at once, and go on in the background.
	if runnable, ok := provider.(multicluster.ProviderRunnable); ok {
		if err := runnable.Start(ctx, prefixed{c, name, ctx}); err != nil && !errors.Is(ctx.Err(), context.Canceled) {
			return err
		}
	}
	<-ctx.Done()
	return nil
}

type prefixed struct {
	coordinator *Coordinator
	name        string
	// run ends with the provider, whichever context that engages with.
	run context.Context
}

func (p prefixed) Engage(ctx context.Context, name multicluster.ClusterName, cl cluster.Cluster) error {
	ctx, cancel := context.WithCancel(ctx)
	unhook := context.AfterFunc(p.run, cancel)
	context.AfterFunc(ctx, func() { unhook() })
	return p.coordinator.Engage(ctx, tenant.NameOf(p.name, logicalcluster.Name(name)), cl)
}
