package launcher

import (
	"context"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// A stage is how far a kcp has got in starting. /readyz alone is not enough, because it passes before the
// root workspace can be used.
type stage int

const (
	// stageReadyz means that /readyz passes.
	stageReadyz stage = iota
	// stageListsWorkspaces means that the root workspace serves its APIs.
	stageListsWorkspaces
	// stageAdmitsWorkspaces means that admission knows the built-in workspace types, so a workspace can be created.
	stageAdmitsWorkspaces
)

// probe returns nil if the kcp at url has reached a stage, and all earlier ones. It stores nothing.
func probe(ctx context.Context, admin *rest.Config, url string, want stage) error {
	cfg := rest.CopyConfig(admin)
	cfg.Host = url
	cfg.Timeout = 10 * time.Second
	client, err := discovery.NewDiscoveryClientForConfig(cfg)
	if err != nil {
		return err
	}

	const (
		workspacesPath = "/clusters/root/apis/tenancy.kcp.io/v1alpha1/workspaces"
		newWorkspace   = `{"apiVersion":"tenancy.kcp.io/v1alpha1","kind":"Workspace","metadata":{"name":"probe"},"spec":{}}`
	)
	c := client.RESTClient()
	requests := []*rest.Request{
		stageReadyz:          c.Get().AbsPath("/readyz"),
		stageListsWorkspaces: c.Get().AbsPath(workspacesPath),
		stageAdmitsWorkspaces: c.Post().AbsPath(workspacesPath).
			Param("dryRun", "All").
			SetHeader("Content-Type", "application/json").
			Body([]byte(newWorkspace)),
	}
	for _, request := range requests[:want+1] {
		if err := request.Do(ctx).Error(); err != nil {
			return err
		}
	}
	return nil
}
