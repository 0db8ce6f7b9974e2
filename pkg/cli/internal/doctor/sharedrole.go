package doctor

import (
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// checkSharedRole reports only if the role with the default name also has the rules of another program.
// "kubectl auth reconcile" merges the roles of two programs, and then each can read the other's tenants' objects.
func (d *doctor) checkSharedRole(ctx context.Context, exports []string) {
	var role rbacv1.ClusterRole
	if err := d.workspace.Get(ctx, client.ObjectKey{Name: rbac.DefaultRole}, &role); err != nil {
		return // The role has another name, or only an administrator may read it.
	}
	granted := sets.New[string]()
	for _, rule := range role.Rules {
		if slices.Contains(rule.Resources, "apiexports/content") {
			granted.Insert(rule.ResourceNames...)
		}
	}

	own := d.ownExports(exports)
	others := granted.Difference(sets.New(d.KnownExports...)).Delete(own...)
	if others.Len() == 0 || !granted.HasAny(own...) {
		return
	}
	cause := fmt.Errorf("the ClusterRole %s also gives access to %s, which this program does not serve",
		role.Name, terminal.Summarize(sets.List(others)))
	fix := fmt.Sprintf("if two programs share it, delete it, and give each its own: %s rbac%s --role-name NAME --user USER",
		d.CommandLine.Program, d.CommandLine.DeploymentFlags)
	d.report(Warning, "shared role", cause, fix)
}
