package launcher

import (
	"context"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// A stage is how far a kcp has started. It passes /readyz before the root workspace can be used.
type stage int

const (
	answers stage = iota
	listsWorkspaces
	// admitsWorkspaces needs the built-in workspace types and their roles to have reached the admission caches.
	admitsWorkspaces
)

// probe returns nil if the kcp at url has reached a stage. It stores nothing.
func probe(ctx context.Context, admin *rest.Config, url string, want stage) error {
	cfg := rest.CopyConfig(admin)
	cfg.Host, cfg.Timeout = url, 10*time.Second
	client, err := discovery.NewDiscoveryClientForConfig(cfg)
	if err != nil {
		return err
	}
	const (
		workspaces = "/clusters/root/apis/tenancy.kcp.io/v1alpha1/workspaces"
		workspace  = `{"apiVersion":"tenancy.kcp.io/v1alpha1","kind":"Workspace","metadata":{"name":"probe"},"spec":{}}`
	)
	c := client.RESTClient()
	requests := []*rest.Request{
		answers:          c.Get().AbsPath("/readyz"),
		listsWorkspaces:  c.Get().AbsPath(workspaces),
		admitsWorkspaces: c.Post().AbsPath(workspaces).Param("dryRun", "All").SetHeader("Content-Type", "application/json").Body([]byte(workspace)),
	}
	for _, request := range requests[:want+1] {
		if err := request.Do(ctx).Error(); err != nil {
			return err
		}
	}
	return nil
}
