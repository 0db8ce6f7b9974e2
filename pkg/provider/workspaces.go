package provider

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/pathfilter"
)

// LoadKubeconfig reads the file that a flag of the provider's own names. Its error names that flag, and never quotes the file.
func LoadKubeconfig(file, flag string) (*rest.Config, error) {
	return kcpclient.LoadKubeconfig(file, flag)
}

// WorkspaceFilter returns a test of paths against patterns like those of --workspaces, or nil if there are none.
func WorkspaceFilter(patterns []string) (func(path string) bool, error) {
	return pathfilter.Compile(patterns)
}

// AcceptClaims edits an APIBinding of either version so that it accepts all that its export asks for, as "bind" does. The caller stores it.
func AcceptClaims(apiBinding *unstructured.Unstructured) (changed bool, _ error) {
	return binding.AcceptOpen(apiBinding)
}
