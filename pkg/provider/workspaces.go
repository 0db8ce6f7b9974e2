package provider

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/pathfilter"
)

// LoadKubeconfig loads a kubeconfig that one of the provider's flags names. flag is that flag, such as
// "--widgets-kubeconfig". Errors tell the user to correct it, and never quote the file's content.
func LoadKubeconfig(file, flag string) (*rest.Config, error) {
	return kcpclient.LoadKubeconfig(file, flag)
}

// WorkspaceFilter returns a function that reports whether a workspace path matches the patterns, which
// have the syntax of --workspaces. It returns nil if there are no patterns.
func WorkspaceFilter(patterns []string) (func(path string) bool, error) {
	return pathfilter.Compile(patterns)
}

// TenantFilter is like [WorkspaceFilter], and also takes a single name for a cluster ID. Without patterns, the
// function selects every tenant.
func TenantFilter(patterns []string) (func(path, cluster string) bool, error) {
	return pathfilter.ForTenants(patterns)
}

// AcceptClaims edits an APIBinding of v1alpha1 or v1alpha2 so that it accepts all permission claims of its
// export, as "bind --accept-claims" does. If the object has changed, the caller must update it.
func AcceptClaims(apiBinding *unstructured.Unstructured) (changed bool, _ error) {
	return binding.AcceptAll(apiBinding)
}
