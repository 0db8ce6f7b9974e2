package kcpapi

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	conditionsv1alpha1 "github.com/kcp-dev/sdk/apis/third_party/conditions/apis/conditions/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// matchesError reports whether err contains want, or is nil if want is empty.
func matchesError(err error, want string) bool {
	return (err == nil) == (want == "") && strings.Contains(errorText(err), want)
}

func newExport(claims ...apisv1alpha1.PermissionClaim) *apisv1alpha1.APIExport {
	annotations := map[string]string{"kcp.io/cluster": "abc", "kcp.io/path": "root:provider"}
	return &apisv1alpha1.APIExport{
		ObjectMeta: metav1.ObjectMeta{Name: "widgets", Annotations: annotations},
		Spec:       apisv1alpha1.APIExportSpec{PermissionClaims: claims},
	}
}

func claimOn(resource, identityHash string) apisv1alpha1.PermissionClaim {
	return apisv1alpha1.PermissionClaim{GroupResource: apisv1alpha1.GroupResource{Resource: resource}, IdentityHash: identityHash, All: true}
}

func resources(names ...string) []schema.GroupResource {
	var parsed []schema.GroupResource
	for _, name := range names {
		parsed = append(parsed, schema.ParseGroupResource(name))
	}
	return parsed
}

func TestEndpointsOf(t *testing.T) {
	const east, west = "https://east/widgets", "https://west:6443/widgets"
	type slice = apisv1alpha1.APIExportEndpointSlice
	newSlice := func(path, partition string, valid corev1.ConditionStatus, urls ...string) *slice {
		s := &slice{}
		s.Spec.APIExport = apisv1alpha1.ExportBindingReference{Name: "widgets", Path: path}
		s.Spec.Partition = partition
		if valid != "" {
			s.Status.Conditions = conditionsv1alpha1.Conditions{{Type: apisv1alpha1.APIExportValid, Status: valid}}
		}
		for _, url := range urls {
			s.Status.APIExportEndpoints = append(s.Status.APIExportEndpoints, apisv1alpha1.APIExportEndpoint{URL: url})
		}
		return s
	}
	both := newSlice("", "", "True", west, east)
	for reason, c := range map[string]struct {
		slices  []*slice
		scope   Scope
		want    []string
		wantErr string
	}{
		"no slice":                           {wantErr: "no APIExportEndpointSlice"},
		"URLs are sorted and not repeated":   {slices: []*slice{both, newSlice("abc", "", "True", east)}, want: []string{east, west}},
		"a slice may name the export's path": {slices: []*slice{newSlice("root:provider", "", "True", east)}, want: []string{east}},
		"a namesake's slice does not count": {
			slices:  []*slice{newSlice("root:other", "", "True", east)},
			wantErr: "no APIExportEndpointSlice",
		},
		"a valid slice may have no URL":   {slices: []*slice{newSlice("", "", "True")}},
		"a slice without a status is new": {slices: []*slice{newSlice("", "", "")}, wantErr: ErrSliceNotFilled.Error()},
		"an invalid slice keeps its URLs": {
			slices:  []*slice{newSlice("", "", "False", east)},
			want:    []string{east},
			wantErr: "is not valid",
		},
		"one usable slice is enough":      {slices: []*slice{both, newSlice("", "", "False")}, want: []string{east, west}},
		"a host has the default port":     {slices: []*slice{both}, scope: Scope{Host: "east:443"}, want: []string{east}},
		"a partition needs its own slice": {slices: []*slice{both}, scope: Scope{Partition: "eu"}, wantErr: `partition "eu"`},
		"a partition has only its URLs": {
			slices: []*slice{both, newSlice("", "eu", "True", west)},
			scope:  Scope{Partition: "eu"},
			want:   []string{west},
		},
	} {
		got := EndpointsOf(newExport(), c.slices, c.scope)
		if !slices.Equal(got.URLs, c.want) || !matchesError(got.Err, c.wantErr) {
			t.Errorf("%s: got %q, %v", reason, got.URLs, got.Err)
		}
	}
}

func TestWhichExportABindingBinds(t *testing.T) {
	for reason, c := range map[string]struct {
		name, cluster      string
		wantBinds, wantMay bool
	}{
		"this export":              {name: "widgets", cluster: "abc", wantBinds: true, wantMay: true},
		"not resolved yet":         {name: "widgets", wantMay: true},
		"a namesake elsewhere":     {name: "widgets", cluster: "xyz"},
		"another export beside it": {name: "gadgets", cluster: "abc"},
	} {
		whole := &apisv1alpha1.APIBinding{}
		whole.Spec.Reference.Export = &apisv1alpha1.ExportBindingReference{Name: c.name}
		whole.Status.APIExportClusterName = c.cluster
		b, id := BindingOf(whole), IDOf(newExport())
		if b.Binds(id) != c.wantBinds || b.MayBind(id) != c.wantMay {
			t.Errorf("%s: Binds is %t, and MayBind %t", reason, b.Binds(id), b.MayBind(id))
		}
	}
}

// The runtime decodes a Binding from JSON, and the commands convert one. Both must see the same.
func TestADecodedBindingEqualsAConvertedOne(t *testing.T) {
	const text = `{
		"metadata": {"name": "b", "resourceVersion": "7", "annotations": {"kcp.io/cluster": "t1", "kcp.io/path": "root:t"}},
		"spec": {"reference": {"export": {"name": "widgets"}}, "permissionClaims": [
			{"resource": "secrets", "state": "Accepted"},
			{"resource": "events", "state": "Accepted"},
			{"resource": "configmaps", "state": "Rejected"}]},
		"status": {"apiExportClusterName": "abc", "phase": "Binding", "boundResources": [{"schema": {"name": "v1.widgets.example.com"}}],
			"exportPermissionClaims": [{"resource": "secrets"}, {"resource": "events"}, {"resource": "configmaps"}],
			"appliedPermissionClaims": [{"resource": "secrets"}, {"resource": "configmaps"}]}}`
	var decoded Binding
	var whole apisv1alpha1.APIBinding
	if err := errors.Join(json.Unmarshal([]byte(text), &decoded), json.Unmarshal([]byte(text), &whole)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(&decoded, BindingOf(&whole)); diff != "" {
		t.Error(diff)
	}
	if got := decoded.ClaimsInForce(); !slices.Equal(got, resources("secrets")) {
		t.Errorf("in force: %v; want only the claim that is both accepted and applied", got)
	}
	if got := decoded.RequestedClaims(); !slices.Equal(got, resources("secrets", "events", "configmaps")) {
		t.Errorf("requested: %v", got)
	}
	if !decoded.ServesResources() || !slices.Equal(decoded.SchemaNames(), []string{"v1.widgets.example.com"}) {
		t.Error("a binding that is moving to a new schema must still serve its old one")
	}
}

func TestUnacceptedAndForeignClaims(t *testing.T) {
	export := newExport(claimOn("secrets", ""), claimOn("events", ""), claimOn("things", "new"), claimOn("configmaps", ""))
	binding := &apisv1alpha1.APIBinding{}
	binding.Spec.PermissionClaims = []apisv1alpha1.AcceptablePermissionClaim{
		{PermissionClaim: claimOn("secrets", ""), State: apisv1alpha1.ClaimAccepted},
		{PermissionClaim: claimOn("events", ""), State: apisv1alpha1.ClaimRejected},
		{PermissionClaim: claimOn("things", "old"), State: apisv1alpha1.ClaimAccepted},
	}
	if got := UnacceptedClaims(export, binding); !slices.Equal(got, resources("events", "things", "configmaps")) {
		t.Errorf("unaccepted: %v", got)
	}
	if got := ForeignResources(export); !slices.Equal(got, resources("things")) {
		t.Errorf("foreign: %v", got)
	}
}

func TestProgressOf(t *testing.T) {
	const claims = `exportPermissionClaims: [{resource: secrets, verbs: [get]}, {resource: things, identityHash: x}]`
	for reason, c := range map[string]struct {
		status string
		want   BindingProgress
	}{
		"a new binding": {status: `{}`},
		"a missing export": {
			status: `{conditions: [{type: APIExportValid, status: "False", reason: APIExportNotFound, message: gone}]}`,
			want:   BindingProgress{Failure: ExportNotFound, FailureMessage: "gone"},
		},
		"another problem with the export": {
			status: `{conditions: [{type: APIExportValid, status: "False", reason: InternalError}]}`,
			want:   BindingProgress{Failure: ExportInvalid},
		},
		"a name that is taken": {
			status: `{conditions: [{type: BindingUpToDate, status: "False", reason: NamingConflicts}]}`,
			want:   BindingProgress{Failure: NamingConflict},
		},
		"claims that kcp has not tried yet": {
			status: `{phase: Bound, ` + claims + `}`,
			want:   BindingProgress{Bound: true, PendingClaims: resources("secrets", "things")},
		},
		"only a foreign claim is deferred after a failure": {
			status: `{phase: Bound, conditions: [{type: PermissionClaimsApplied, status: "False"}], ` + claims + `}`,
			want:   BindingProgress{Bound: true, PendingClaims: resources("secrets"), DeferredClaims: resources("things")},
		},
		"all claims applied": {
			status: `{phase: Bound, ` + claims + `, appliedPermissionClaims: [{resource: secrets, selector: {}}, {resource: things}]}`,
			want:   BindingProgress{Bound: true},
		},
	} {
		binding := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("status: "+c.status), &binding.Object); err != nil {
			t.Fatal(err)
		}
		got, err := ProgressOfUnstructured(binding)
		if diff := cmp.Diff(c.want, got); diff != "" || err != nil {
			t.Errorf("%s: %v %s", reason, err, diff)
		}
	}
}

func TestWorkspaceConfig(t *testing.T) {
	for reason, c := range map[string]struct{ host, workspace, want, wantErr string }{
		"the URL names the workspace":    {host: "https://kcp/clusters/root:a/", want: "https://kcp/clusters/root:a"},
		"the argument takes precedence":  {host: "https://kcp/clusters/root:a", workspace: "root:b", want: "https://kcp/clusters/root:b"},
		"a proxy's prefix is kept":       {host: "kcp:6443/proxy", workspace: "root", want: "https://kcp:6443/proxy/clusters/root"},
		"no workspace, and no password":  {host: "https://me:hunter2@kcp", wantErr: "https://me:xxxxx@kcp names no workspace"},
		"a virtual workspace is refused": {host: "https://kcp/services/apiexport/abc/widgets", wantErr: "is a virtual workspace"},
		"the wildcard is refused":        {host: "https://kcp", workspace: "*", wantErr: "is not a workspace path"},
		"text that is no URL":            {host: "https://me:hunter2@", wantErr: "the server address is not a URL"},
	} {
		cfg, _, err := WorkspaceConfig(&rest.Config{Host: c.host}, c.workspace)
		if !matchesError(err, c.wantErr) || (err == nil && cfg.Host != c.want) {
			t.Errorf("%s: got %v, %v", reason, cfg, err)
		}
	}
}

func TestNamesOfResources(t *testing.T) {
	export := newExport()
	export.Spec.LatestResourceSchemas = []string{"v1.widgets.example.com", "today.pods.core"}
	var paths []string
	for _, resource := range ExportedResources(export) {
		paths = append(paths, ResourcePath(logicalcluster.Wildcard, resource.WithVersion("v1"), "ns"))
	}
	want := []string{"/clusters/*/apis/example.com/v1/namespaces/ns/widgets", "/clusters/*/api/v1/namespaces/ns/pods"}
	if diff := cmp.Diff(want, paths); diff != "" {
		t.Error(diff)
	}
}
