package kcptest

import (
	"context"
	"testing"

	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

// WorkspaceType creates a WorkspaceType in w, for a test of an initializer or a terminator. Unless spec extends another
// type, it extends root:universal. A kcp without terminators drops the field Terminator.
func (w *Workspace) WorkspaceType(t testing.TB, name string, spec tenancyv1alpha1.WorkspaceTypeSpec) {
	t.Helper()
	if len(spec.Extend.With) == 0 {
		spec.Extend.With = []tenancyv1alpha1.WorkspaceTypeReference{{Name: "universal", Path: "root"}}
	}
	workspaceType := &tenancyv1alpha1.WorkspaceType{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	must(t, w.Client(t).Create(timeoutContext(t), workspaceType))
}

// ChildOfType creates a workspace below w that has one of w's WorkspaceTypes. It waits until the workspace is
// ready, and so until its initializers have run.
func (w *Workspace) ChildOfType(t testing.TB, name, workspaceType string) *Workspace {
	t.Helper()
	child := &tenancyv1alpha1.Workspace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	child.Spec.Type = &tenancyv1alpha1.WorkspaceTypeReference{Name: tenancyv1alpha1.WorkspaceTypeName(workspaceType), Path: w.Path.String()}

	// kcp refuses the workspace until its own cache has the type.
	admin := w.Client(t)
	must(t, kcpclient.Poll(timeoutContext(t), func(ctx context.Context) error { return admin.Create(ctx, child) }))
	return w.Child(t, name)
}
