package initializer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
)

// These are in the URLs of kcp's virtual workspaces.
const (
	initializingPath = "/initializingworkspaces/"
	terminatingPath  = "/terminatingworkspaces/"
)

// A stage is the initialization or the termination of one type's workspaces.
type stage struct {
	workspaceType string
	isTermination bool
	// noun is kcp's word for what holds a workspace up, and the name of the field in the type's spec.
	noun string
	// verb is the RBAC verb that gives access to the virtual workspace.
	verb     string
	urlPath  string
	function func(context.Context, Workspace) error
}

func (i Initializer) stages() []stage {
	var stages []stage
	if i.Initialize != nil {
		stages = append(stages, stage{
			workspaceType: i.WorkspaceType,
			noun:          "initializer",
			verb:          "initialize",
			urlPath:       initializingPath,
			function:      i.Initialize,
		})
	}
	if i.Terminate != nil {
		stages = append(stages, stage{
			workspaceType: i.WorkspaceType,
			isTermination: true,
			noun:          "terminator",
			verb:          "terminate",
			urlPath:       terminatingPath,
			function:      i.Terminate,
		})
	}
	return stages
}

func (s stage) String() string { return s.noun + " of " + s.workspaceType }

// endpoints returns the URL of the stage's virtual workspace on each shard.
func (s stage) endpoints(ctx context.Context, provider client.Reader) ([]string, error) {
	var workspaceType tenancyv1alpha1.WorkspaceType
	err := provider.Get(ctx, client.ObjectKey{Name: s.workspaceType}, &workspaceType)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the provider workspace has no WorkspaceType %q; create it with spec.%s: true", s.workspaceType, s.noun)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the WorkspaceType %q: %w", s.workspaceType, apierror.Explain(err))
	}
	return s.endpointsIn(&workspaceType)
}

func (s stage) endpointsIn(workspaceType *tenancyv1alpha1.WorkspaceType) ([]string, error) {
	var urls []string
	for _, endpoint := range workspaceType.Status.VirtualWorkspaces {
		if strings.Contains(endpoint.URL, s.urlPath) {
			urls = append(urls, endpoint.URL)
		}
	}
	isTurnedOn := workspaceType.Spec.Initializer
	if s.isTermination {
		isTurnedOn = workspaceType.Spec.Terminator
	}

	switch {
	case len(workspaceType.Status.VirtualWorkspaces) == 0:
		return nil, fmt.Errorf("kcp has not given the WorkspaceType %q its endpoints yet", s.workspaceType)
	case len(urls) == 0:
		return nil, fmt.Errorf("this kcp has no %ss; upgrade it, or leave that function out of the Initializer", s.noun)
	case !isTurnedOn:
		// Workspaces from before the change may still be waiting, so the endpoints are served all the same.
		return urls, fmt.Errorf("kcp does not wait for this program in workspaces of the type %q; set spec.%s: true", s.workspaceType, s.noun)
	default:
		return urls, nil
	}
}

// removeFrom removes the stage's initializer or terminator, whose name ends the URL of its endpoint.
// It reports whether the workspace had that.
func (s stage) removeFrom(workspace *corev1alpha1.LogicalCluster, endpoint string) bool {
	_, name, _ := strings.Cut(endpoint, s.urlPath)
	if s.isTermination {
		return remove(&workspace.Status.Terminators, name)
	}
	return remove(&workspace.Status.Initializers, name)
}

func remove[Name ~string](names *[]Name, name string) (wasThere bool) {
	index := slices.Index(*names, Name(name))
	if index >= 0 {
		*names = slices.Delete(*names, index, index+1)
	}
	return index >= 0
}
