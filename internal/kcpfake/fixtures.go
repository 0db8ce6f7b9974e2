package kcpfake

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// These manifests describe a healthy export named "widgets", and a tenant's objects. Tests change them with Patch.
const (
	// IdentityHash is the hash of IdentitySecret's key.
	IdentityHash = "2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b"

	// Export offers Widgets, and has no claims.
	Export = `
apiVersion: apis.kcp.io/v1alpha1
kind: APIExport
metadata: {name: widgets}
spec: {latestResourceSchemas: [v1.widgets.example.com]}
status: {identityHash: ` + IdentityHash + `}`

	// Schema is the export's schema. It has no conditions.
	Schema = `
apiVersion: apis.kcp.io/v1alpha1
kind: APIResourceSchema
metadata: {name: v1.widgets.example.com}
spec: {versions: [{name: v1, schema: {type: object}}]}`

	// IdentitySecret holds the export's identity.
	IdentitySecret = `
apiVersion: v1
kind: Secret
metadata: {namespace: kcp-system, name: widgets}
data: {key: c2VjcmV0}`

	// Slice lists the virtual workspace.
	Slice = `
apiVersion: apis.kcp.io/v1alpha1
kind: APIExportEndpointSlice
metadata: {name: widgets}
spec: {export: {name: widgets}}
status: {endpoints: [{url: "` + BaseURL + EndpointPath + `"}]}`

	// Binding is a complete binding to the export. It has no path.
	Binding = `
apiVersion: apis.kcp.io/v1alpha1
kind: APIBinding
metadata: {name: widgets}
spec: {reference: {export: {path: "root:provider", name: widgets}}}
status:
  phase: Bound
  apiExportClusterName: "root:provider"
  boundResources:
  - {group: example.com, resource: widgets, schema: {name: v1.widgets.example.com, identityHash: ` + IdentityHash + `}}`

	// Workspace is the object in root that makes the path root:a lead to the cluster a.
	Workspace = `
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata: {name: a}
spec: {cluster: a}`

	// Widget is an object of the export's kind.
	Widget = `
apiVersion: example.com/v1
kind: Widget
metadata: {namespace: default, name: w}`
)

// WithExport returns a server whose provider workspace has Export, Schema, IdentitySecret and Slice.
func WithExport() *Server {
	s := &Server{}
	s.Put(Provider, Export, Schema, IdentitySecret, Slice)
	return s
}

// AddTenant stores Binding in the cluster name, with the path "root:<name>", after applying patches to it.
func (s *Server) AddTenant(name string, patches ...string) {
	withPath := Patch(Binding, `metadata: {annotations: {kcp.io/path: "root:`+name+`"}}`)
	s.Put(name, Patch(withPath, patches...))
	s.Put("root", Patch(Workspace, "{metadata: {name: "+name+"}, spec: {cluster: "+name+"}}"))
}

// Patch applies merge patches to a manifest. All are YAML.
func Patch(manifest string, patches ...string) string {
	obj := Parse(manifest)
	for _, patch := range patches {
		Merge(obj, patch)
	}
	data, err := json.Marshal(obj.Object)
	utilruntime.Must(err)
	return string(data)
}

// Merge applies a merge patch, given as YAML, to an object.
func Merge(obj *unstructured.Unstructured, patch string) {
	mergePatch(obj.Object, Parse(patch).Object)
}
