package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/pkg/internal/permissions"
)

// concurrentReviews is the number of SelfSubjectAccessReviews that are sent at once.
const concurrentReviews = 8

// A permission is one verb on one resource or object.
type permission = authorizationv1.ResourceAttributes

// checkRBAC asks the server about each permission in rules, and names those that the credentials lack.
func (d *doctor) checkRBAC(ctx context.Context, rules permissions.Rules, exports []string) {
	const check = "RBAC"

	needed := expandRules("", rules.ClusterWide)
	for namespace, namespaced := range rules.ByNamespace {
		needed = append(needed, expandRules(namespace, namespaced)...)
	}
	denied, err := d.deniedPermissions(ctx, needed)
	if err != nil {
		d.reportReadError(check, err)
		return
	}

	var cause error
	if len(denied) > 0 {
		cause = errors.New("the credentials lack " + describePermissions(denied))
	}
	d.passOrFail(check, cause, d.rbacFix(ctx, exports))
}

// expandRules returns each permission that the rules grant in a namespace. It ignores non-resource URLs.
func expandRules(namespace string, rules []rbacv1.PolicyRule) []permission {
	var all []permission
	for _, rule := range rules {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				base := permission{Namespace: namespace, Group: group}
				base.Resource, base.Subresource, _ = strings.Cut(resource, "/")
				all = append(all, expandNamesAndVerbs(base, rule)...)
			}
		}
	}
	return all
}

func expandNamesAndVerbs(base permission, rule rbacv1.PolicyRule) []permission {
	names := rule.ResourceNames
	if len(names) == 0 {
		names = []string{""} // In a review, an empty name means all objects.
	}
	var all []permission
	for _, name := range names {
		for _, verb := range rule.Verbs {
			base.Name = name
			base.Verb = verb
			all = append(all, base)
		}
	}
	return all
}

func (d *doctor) deniedPermissions(ctx context.Context, needed []permission) ([]permission, error) {
	reviews := make([]authorizationv1.SelfSubjectAccessReview, len(needed))
	var group errgroup.Group
	group.SetLimit(concurrentReviews)
	for i, p := range needed {
		reviews[i].Spec.ResourceAttributes = &p
		group.Go(func() error { return d.workspace.Create(ctx, &reviews[i]) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	var denied []permission
	for i, review := range reviews {
		if !review.Status.Allowed {
			denied = append(denied, needed[i])
		}
	}
	return denied, nil
}

// describePermissions groups verbs by what they apply to, as in `get, update on leases "a"; list on secrets`.
func describePermissions(list []permission) string {
	verbsByTarget := map[string][]string{}
	for _, p := range list {
		target := describeTarget(p)
		if !slices.Contains(verbsByTarget[target], p.Verb) {
			verbsByTarget[target] = append(verbsByTarget[target], p.Verb)
		}
	}

	var parts []string
	for _, target := range slices.Sorted(maps.Keys(verbsByTarget)) {
		parts = append(parts, strings.Join(verbsByTarget[target], ", ")+" on "+target)
	}
	return strings.Join(parts, "; ")
}

func describeTarget(p permission) string {
	text := schema.GroupResource{Group: p.Group, Resource: path.Join(p.Resource, p.Subresource)}.String()
	if p.Name != "" {
		text += fmt.Sprintf(" %q", p.Name)
	}
	if p.Namespace != "" {
		text += " in the namespace " + p.Namespace
	}
	return text
}

// rbacFix returns a command that grants the rules that were checked, and no more.
func (d *doctor) rbacFix(ctx context.Context, exports []string) string {
	flags := d.CommandLine.DeploymentFlags
	if !d.Publishes && !strings.Contains(flags, "--publish=") {
		flags += " --publish=false"
	}
	if otherExports := sets.New(exports...).Delete(d.KnownExports...); otherExports.Len() > 0 {
		flags += " --export " + terminal.ShellWord(strings.Join(sets.List(otherExports), ","))
	}

	// Unlike "kubectl apply", "auth reconcile" only adds, so it takes nothing away from a running service.
	return fmt.Sprintf("as an administrator, %s rbac%s %s | kubectl --server %s auth reconcile -f -",
		d.CommandLine.Program, flags, d.subjectFlag(ctx), d.serverURL())
}

// subjectFlag returns the flag of "rbac" that names the user of the credentials.
func (d *doctor) subjectFlag(ctx context.Context) string {
	review := &authenticationv1.SelfSubjectReview{}
	if err := d.workspace.Create(ctx, review); err != nil {
		return "--user USER"
	}
	username := review.Status.UserInfo.Username
	if account, ok := strings.CutPrefix(username, "system:serviceaccount:"); ok {
		return "--service-account " + terminal.ShellWord(account)
	}
	return "--user " + terminal.ShellWord(username)
}
