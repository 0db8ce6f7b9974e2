// Package initializer sets up the new workspaces of a WorkspaceType, and tears down those that are deleted.
//
// If a WorkspaceType has spec.initializer, kcp keeps each new workspace of that type in the phase Initializing until
// its initializer has been removed. spec.terminator holds up a deletion in the same way. [Register] calls your
// function for each such workspace, and then lets kcp go on.
//
// The package is built on multicluster-provider, whose go.mod requires a version that does not exist. If you import
// this package, exclude that version, or "go list -m all" and editors fail:
//
//	go mod edit -exclude github.com/kcp-dev/multicluster-provider/client@v0.0.0-00010101000000-000000000000
package initializer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime"
)

// An Initializer says what to do for the workspaces of one type. Set Initialize, Terminate or both. A function that fails
// is retried with backoff, and one that has succeeded can be called again after a failover. So both must be idempotent.
type Initializer struct {
	// WorkspaceType is the name of a WorkspaceType in the provider workspace. Required.
	WorkspaceType string
	// Initialize is called for each new workspace. The type needs spec.initializer.
	Initialize func(context.Context, Workspace) error
	// Terminate is called for each workspace that is being deleted. The type needs spec.terminator, which kcp v0.26 does not have.
	Terminate func(context.Context, Workspace) error

	// Workers is the number of workspaces for which each function can run at once. Default: 8.
	Workers int
	// Timeout is the deadline of each call's context. Default: 2 minutes.
	Timeout time.Duration
}

// A Workspace is one that is being initialized or terminated.
type Workspace struct {
	// Path is the workspace's path, such as root:acme. By the time of Terminate, its administrator may have forged that.
	Path logicalcluster.Path
	// Cluster is the ID of the workspace's logical cluster. It never changes, and is never reused.
	Cluster logicalcluster.Name
	// Client acts in the workspace as the user who has created it, and has no cache. It stops working once the function
	// has succeeded. kcp has no discovery for Terminate, so Client then knows only the kinds of the provider workspace.
	Client client.Client
	// Config is for other clients with the same access.
	Config *rest.Config
}

// Register adds an Initializer to a manager, before or after Start. It runs on the replica that holds the global Lease.
// The manager is not ready while the type is missing, or while one of its shards cannot be reached.
func Register(m *runtime.Manager, i Initializer) error {
	if err := i.register(m); err != nil {
		return fmt.Errorf("the initializer of the WorkspaceType %q: %w", i.WorkspaceType, err)
	}
	return nil
}

func (i Initializer) register(m *runtime.Manager) error {
	switch {
	case m == nil:
		return errors.New("it needs a manager")
	case len(validation.IsDNS1123Subdomain(i.WorkspaceType)) > 0:
		return errors.New("give the name of a type in the provider workspace, without a path")
	case len(i.stages()) == 0:
		return errors.New("it needs Initialize or Terminate")
	case i.Workers < 0 || i.Timeout < 0:
		return errors.New("its Workers and Timeout cannot be negative; leave them 0 for the defaults")
	}

	for _, s := range i.stages() {
		r := &runner{stage: s, manager: m, workers: cmp.Or(i.Workers, 8), timeout: cmp.Or(i.Timeout, 2*time.Minute)}
		if err := m.AddTask(runtime.Task{Name: s.String(), Run: r.run}); err != nil {
			return err
		}
		if err := m.AddReadyCheck(s.String(), r.ready); err != nil {
			return err
		}
	}
	return nil
}

// Rules returns the RBAC that the Initializer needs in the provider workspace. Put it in the provider's RBAC.
func (i Initializer) Rules() []rbacv1.PolicyRule {
	verbs := []string{"get", "list", "watch"}
	for _, s := range i.stages() {
		verbs = append(verbs, s.verb)
	}
	return []rbacv1.PolicyRule{{
		APIGroups:     []string{"tenancy.kcp.io"},
		Resources:     []string{"workspacetypes"},
		ResourceNames: []string{i.WorkspaceType},
		Verbs:         verbs,
	}}
}
