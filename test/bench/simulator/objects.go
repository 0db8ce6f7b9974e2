package simulator

import (
	"crypto/sha256"
	"fmt"
	"strconv"

	"github.com/bindery-kcp/bindery/test/bench/api"
)

const (
	providerCluster = "provider00000000"
	listVersion     = 100_000_000
	created         = "2026-01-01T00:00:00Z"
	readVerbs       = `"verbs":["get","list","watch"]`
)

var discovery = map[string]string{
	"api": `{"kind":"APIVersions","versions":["v1"]}`,
	"apis": `{"kind":"APIGroupList","groups":[
		{"name":"apis.kcp.io","versions":[{"groupVersion":"apis.kcp.io/v1alpha1","version":"v1alpha1"}]},
		{"name":"bench.bindery.dev","versions":[{"groupVersion":"bench.bindery.dev/v1","version":"v1"}]}]}`,
	"apis/apis.kcp.io/v1alpha1": `{"kind":"APIResourceList","groupVersion":"apis.kcp.io/v1alpha1","resources":[
		{"name":"apibindings","kind":"APIBinding",` + readVerbs + `},
		{"name":"apiexports","kind":"APIExport",` + readVerbs + `},
		{"name":"apiexportendpointslices","kind":"APIExportEndpointSlice",` + readVerbs + `}]}`,
	"apis/bench.bindery.dev/v1": `{"kind":"APIResourceList","groupVersion":"bench.bindery.dev/v1","resources":[
		{"name":"widgets","kind":"Widget","namespaced":true,` + readVerbs + `}]}`,
}

// cluster and uid look random, so that they compress as badly as real ones.
func cluster(tenant int) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strconv.Itoa(tenant))))
}

func uid(kind string, n int) string {
	d := sha256.Sum256([]byte(kind + strconv.Itoa(n)))
	return fmt.Sprintf("%x-%x-%x-%x-%x", d[:4], d[4:6], d[6:8], d[8:10], d[10:16])
}

func inProvider(kind, rest string) string {
	return fmt.Sprintf(`{"apiVersion":"apis.kcp.io/v1alpha1","kind":%q,"metadata":{"annotations":{"kcp.io/cluster":%q,"kcp.io/path":"root:provider"},`+
		`"name":%q,"resourceVersion":"1","uid":%q},%s}`, kind, providerCluster, api.Export, uid(kind, 0), rest)
}

func export() string { return inProvider("APIExport", `"spec":{}`) }

func slice(url string) string {
	return inProvider("APIExportEndpointSlice", fmt.Sprintf(`"spec":{"export":{"name":%q}},"status":{"endpoints":[{"url":%q}]}`, api.Export, url))
}

func widget(n, version int, editedAt int64) string {
	fields, spec := `{}`, `{}`
	if editedAt != 0 {
		fields, spec = `{"f:editedAt":{}}`, fmt.Sprintf(`{"editedAt":%d}`, editedAt)
	}
	return fmt.Sprintf(`{"apiVersion":"bench.bindery.dev/v1","kind":"Widget","metadata":{"annotations":{"kcp.io/cluster":%q},`+
		`"creationTimestamp":"`+created+`","generation":1,"managedFields":[{"apiVersion":"bench.bindery.dev/v1","fieldsType":"FieldsV1",`+
		`"fieldsV1":{"f:spec":%s},"manager":"bench","operation":"Update","time":"`+created+`"}],`+
		`"name":"widget-%d","namespace":"default","resourceVersion":"%d","uid":%q},"spec":%s}`,
		cluster(n/api.ObjectsPerTenant), fields, n%api.ObjectsPerTenant, version, uid("Widget", n), spec)
}

const (
	met          = `{"lastTransitionTime":"` + created + `","status":"True","type":`
	claims       = `[{"all":true,"resource":"configmaps"}]`
	bindingOwner = `{"apiVersion":"apis.kcp.io/v1alpha1","fieldsType":"FieldsV1","operation":"Update","time":"` + created + `",`
)

func binding(tenant int) string {
	return fmt.Sprintf(`{"apiVersion":"apis.kcp.io/v1alpha1","kind":"APIBinding","metadata":{"annotations":{"kcp.io/cluster":%q,"kcp.io/path":"root:tenant-%d"},`+
		`"creationTimestamp":"`+created+`","finalizers":["apis.kcp.io/apibinding-finalizer"],"generation":2,`+
		`"labels":{"claimed.internal.apis.kcp.io/%038[3]d":"%035[3]d","internal.apis.kcp.io/export":"%038[3]d"},"managedFields":[`+
		bindingOwner+`"manager":"kcp","subresource":"status","fieldsV1":{"f:status":{".":{},"f:apiExportClusterName":{},"f:appliedPermissionClaims":{},`+
		`"f:boundResources":{".":{},"k:{\"group\":\"bench.bindery.dev\",\"resource\":\"widgets\"}":{".":{},"f:group":{},"f:resource":{},`+
		`"f:schema":{".":{},"f:UID":{},"f:identityHash":{},"f:name":{}},"f:storageVersions":{".":{},"v:\"v1\"":{}}}},`+
		`"f:conditions":{},"f:exportPermissionClaims":{},"f:phase":{}}}},`+
		bindingOwner+`"manager":"bench","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kcp.io/path":{}}},`+
		`"f:spec":{".":{},"f:permissionClaims":{},"f:reference":{".":{},"f:export":{".":{},"f:name":{},"f:path":{}}}}}}],`+
		`"name":"bench","resourceVersion":"%[4]d","uid":%[5]q},`+
		`"spec":{"permissionClaims":[{"all":true,"resource":"configmaps","state":"Accepted"}],"reference":{"export":{"name":"bench","path":"root:provider"}}},`+
		`"status":{"apiExportClusterName":"`+providerCluster+`","appliedPermissionClaims":`+claims+`,`+
		`"boundResources":[{"group":"bench.bindery.dev","resource":"widgets","schema":{"UID":"%036[3]d","identityHash":"%064[3]d",`+
		`"name":"v000000000000.widgets.bench.bindery.dev"},"storageVersions":["v1"]}],`+
		`"conditions":[`+met+`"Ready"},`+met+`"APIExportValid"},`+met+`"BindingUpToDate"},`+met+`"InitialBindingCompleted"},`+
		met+`"PermissionClaimsApplied"},`+met+`"PermissionClaimsValid"}],"exportPermissionClaims":`+claims+`,"phase":"Bound"}}`,
		cluster(tenant), tenant, 0, 1000+tenant, uid("APIBinding", tenant))
}
