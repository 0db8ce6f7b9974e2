package binding

import (
	"fmt"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
)

// A Ref names an APIExport by the path of its workspace.
type Ref struct {
	Path logicalcluster.Path
	Name string
}

// ParseRef parses a reference of the form PATH:EXPORT.
func ParseRef(text string) (Ref, error) {
	path, name := logicalcluster.NewPath(text).Split()
	if path.Empty() || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return Ref{}, fmt.Errorf("%q does not name an export; use PATH:EXPORT, such as root:provider:widgets", text)
	}
	return Ref{Path: path, Name: name}, kcpapi.ValidatePath(path)
}

// String returns the form that ParseRef reads.
func (r Ref) String() string { return r.Path.String() + ":" + r.Name }

// isTargetOf reports whether an APIBinding refers to the export by this path and name.
func (r Ref) isTargetOf(binding *apisv1alpha1.APIBinding) bool {
	export := binding.Spec.Reference.Export
	return export != nil && export.Path == r.Path.String() && export.Name == r.Name
}
