package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/permissions"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

type rbacOptions struct {
	selection
	deployment                       deployment
	name                             string
	parent                           bool
	users, groups, accounts, exports []string
}

func (a *app) rbacCommand() *cobra.Command {
	o := &rbacOptions{selection: selection{all: a.providers}}
	cmd := &cobra.Command{
		Use:   "rbac",
		Short: "Print the least RBAC that \"serve\" needs in the provider workspace",
		Long: "Print the least RBAC that \"serve\" needs in the provider workspace.\n\n" +
			"Give it the providers and the replica mode as \"serve\" has them, or the same --config.\nThe roles are bound if a user, group or ServiceAccount is named.",
		Example: a.examples("rbac --leader-elect --service-account default:bindery | kubectl auth reconcile -f -", "rbac --config bindery.yaml --publish=false --user bindery", "rbac --parent --user bindery"),
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.printRBAC(o) },
	}
	flags := cmd.Flags()
	o.addFlags(flags)
	o.deployment.addFlags(flags)
	flags.BoolVar(&o.parent, "parent", false, "print the rules for a workspace in which a provider makes child workspaces, and not those for the provider workspace")
	flags.StringVar(&o.name, "role-name", "bindery", "`name` of the roles and their bindings")
	flags.StringSliceVar(&o.exports, "export", nil, "also allow serving the exports of these `names`, which the providers do not list")
	flags.StringArrayVar(&o.users, "user", nil, "bind the roles to the user of this `name`; can be repeated")
	flags.StringArrayVar(&o.groups, "group", nil, "bind the roles to the group of this `name`; can be repeated")
	flags.StringArrayVar(&o.accounts, "service-account", nil, "bind the roles to the ServiceAccount `NAMESPACE:NAME`; can be repeated")
	a.checks[cmd] = func() error {
		found := mistakes{o.choose(), o.deployment.check()}
		found.addIf(o.name == "" || slices.Contains(slices.Concat(o.users, o.groups), ""), "--role-name, --user and --group cannot be empty")
		found.addIf(o.parent && len(o.accounts) > 0, "a ServiceAccount cannot own a workspace; with --parent, give --user or --group")
		found.addIf(o.parent && len(o.chosen) > 0 && len(parentRules(o.chosen)) == 0, "none of these providers makes child workspaces; leave --parent out")
		for _, account := range o.accounts {
			namespace, name, _ := strings.Cut(account, ":")
			found.addIf(len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0, "--service-account %q is not NAMESPACE:NAME", account)
		}
		return errors.Join(found...)
	}
	return cmd
}

func (a *app) printRBAC(o *rbacOptions) error {
	needs, subjects := o.deployment.needs(o.chosen), rbac.Subjects(o.users, o.groups)
	if len(o.exports) > 0 {
		needs.ClusterWide = append(needs.ClusterWide, rbac.Exports(o.exports...)...)
	}
	if o.parent {
		// The provider workspace can be a parent too, and must keep its other role.
		needs, o.name = permissions.Rules{ClusterWide: parentRules(o.chosen)}, o.name+"-parent"
	}
	if len(subjects) > 0 || len(o.accounts) == 0 {
		needs.ClusterWide = append(needs.ClusterWide, rbac.Access()...)
	}
	for _, account := range o.accounts {
		namespace, name, _ := strings.Cut(account, ":")
		subjects = append(subjects, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name})
	}
	// A ClusterRole and its binding are written like a Role and its binding.
	var objects []client.Object
	add := func(kind, namespace string, rules []rbacv1.PolicyRule) {
		name, version := metav1.ObjectMeta{Namespace: namespace, Name: o.name}, rbacv1.SchemeGroupVersion.String()
		objects = append(objects, &rbacv1.Role{TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: kind}, ObjectMeta: name, Rules: rules})
		if len(subjects) > 0 {
			objects = append(objects, &rbacv1.RoleBinding{
				TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: kind + "Binding"}, ObjectMeta: name,
				RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: o.name}, Subjects: subjects,
			})
		}
	}
	add("ClusterRole", "", needs.ClusterWide)
	for _, namespace := range slices.Sorted(maps.Keys(needs.ByNamespace)) {
		add("Role", namespace, needs.ByNamespace[namespace])
	}
	for _, obj := range objects {
		text, err := yaml.Marshal(obj)
		if err != nil {
			return err
		}
		fmt.Fprintf(a.stdout, "---\n%s", text)
	}
	return nil
}

func parentRules(providers []provider.Provider) (rules []rbacv1.PolicyRule) {
	for _, p := range providers {
		rules = append(rules, p.ParentRBAC...)
	}
	return rules
}
