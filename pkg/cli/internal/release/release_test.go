package release

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bindery-kcp/bindery/internal/kcpfake"
	"github.com/bindery-kcp/bindery/internal/survey"
)

const (
	ours   = "widgets.finalizers.bindery.dev/a"
	hashed = "finalizers.bindery.dev/0123"
	others = "example.com/other"
)

// newServer returns an export that claims ConfigMaps, and a tenant with a Widget and a ConfigMap that have all finalizers.
func newServer() *kcpfake.Server {
	server := kcpfake.WithExport()
	server.Put(kcpfake.Provider, kcpfake.Patch(kcpfake.Export, "spec: {permissionClaims: [{resource: configmaps}]}"))
	server.AddTenant("a")
	widget := kcpfake.Patch(kcpfake.Widget, fmt.Sprintf("metadata: {finalizers: [%s, %s, %s]}", ours, hashed, others))
	server.Put("a", widget, kcpfake.Patch(widget, "{apiVersion: v1, kind: ConfigMap}"))
	return server
}

func find(t *testing.T, server *kcpfake.Server, extraFinalizers []string) ([]Target, error) {
	t.Helper()
	workspace, err := survey.Open(server.Config(kcpfake.Provider))
	if err != nil {
		t.Fatal(err)
	}
	export, err := workspace.Export(t.Context(), "widgets")
	if err != nil {
		t.Fatal(err)
	}
	return Find(t.Context(), export, extraFinalizers)
}

func TestFind(t *testing.T) {
	for reason, c := range map[string]struct {
		extra   []string
		denied  string
		want    map[string][]string
		wantErr bool
	}{
		"a hashed name counts only on the export's own kinds": {
			want: map[string][]string{"widgets": {ours, hashed}, "configmaps": {ours}},
		},
		"an extra finalizer counts on every kind": {
			extra: []string{others}, want: map[string][]string{"widgets": {ours, hashed, others}, "configmaps": {ours, others}},
		},
		"a claim need not allow list": {denied: "list configmaps", want: map[string][]string{"widgets": {ours, hashed}}},
		"the export's own kinds must be listed": {
			denied: "list widgets", want: map[string][]string{"configmaps": {ours}}, wantErr: true,
		},
	} {
		t.Run(reason, func(t *testing.T) {
			server := newServer()
			server.Intercept = kcpfake.Deny(c.denied)
			targets, err := find(t, server, c.extra)
			if (err != nil) != c.wantErr {
				t.Errorf("got the error %v", err)
			}
			got := map[string][]string{}
			for _, target := range targets {
				got[target.Resource.Resource] = target.Finalizers
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func TestRemoveKeepsAFinalizerThatIsAddedMeanwhile(t *testing.T) {
	server := newServer()
	targets, err := find(t, server, nil)
	if err != nil {
		t.Fatal(err)
	}
	server.Delete("a", "ConfigMap", "w")
	server.Intercept = func(r kcpfake.Request) error {
		if r.Verb == "patch" {
			server.Intercept = nil
			server.Put("a", kcpfake.Patch(kcpfake.Widget, "metadata: {finalizers: ["+ours+", example.com/late]}"))
		}
		return nil
	}

	for _, target := range targets {
		if err := target.Remove(t.Context()); err != nil {
			t.Errorf("%s: %v", target, err)
		}
	}
	if diff := cmp.Diff([]string{"example.com/late"}, server.Get("a", "Widget", "w").GetFinalizers()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
