package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/internal/permissions"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

type rbacOptions struct {
	providers    providerFlags
	deployment   deploymentFlags
	roleName     string
	parent       bool
	confirmPaths bool
	exports      []string
	backendFor   []string

	users           []string
	groups          []string
	serviceAccounts []string
}

func (a *app) rbacCommand() *cobra.Command {
	o := &rbacOptions{}
	cmd := &cobra.Command{
		Use:   "rbac",
		Short: "Print the least RBAC that \"serve\" needs in the provider workspace",
		Long: "Print the least RBAC that \"serve\" needs in the provider workspace.\n\n" +
			"Run it with the same --config, or provider and replica flags, as \"serve\".\n" +
			"If you name a user, group or ServiceAccount, it also prints the role bindings.",
		Example: a.examples(
			"rbac --leader-elect --service-account default:bindery | kubectl auth reconcile -f -",
			"rbac --config bindery.yaml --publish=false --user bindery",
			"rbac --parent --user bindery",
			"rbac --confirm-paths --user bindery",
			"rbac --backend-for offer.yaml --service-account default:bindery",
		),
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return a.printRBAC(o) },
	}

	flags := cmd.Flags()
	o.providers.addFlags(flags, a.providers)
	o.deployment.addFlags(flags, programName(a.providers))
	flags.BoolVar(&o.parent, "parent", false,
		"print the rules for a workspace in which a provider creates child workspaces, instead of the provider workspace")
	flags.BoolVar(&o.confirmPaths, "confirm-paths", false,
		"print the rules for a workspace whose children are tenants, which let \"serve\" confirm their paths")
	flags.StringArrayVar(&o.backendFor, "backend-for", nil,
		"print the rules for a backend, as the objects in this `file` need them; can be repeated")
	flags.StringVar(&o.roleName, "role-name", programName(a.providers), "`name` of the roles and their bindings")
	flags.StringSliceVar(&o.exports, "export", nil,
		"also allow serving the exports of these `names`, in addition to the providers' own")
	flags.StringArrayVar(&o.users, "user", nil, "bind the roles to the user of this `name`; can be repeated")
	flags.StringArrayVar(&o.groups, "group", nil, "bind the roles to the group of this `name`; can be repeated")
	flags.StringArrayVar(&o.serviceAccounts, "service-account", nil,
		"bind the roles to the ServiceAccount `NAMESPACE:NAME`; can be repeated")
	a.validators[cmd] = o.validate
	return cmd
}

func (o *rbacOptions) validate() error {
	errs := errorList{o.providers.validate(), o.deployment.validate()}
	if o.roleName == "" || slices.Contains(o.users, "") || slices.Contains(o.groups, "") {
		errs.addf("--role-name, --user and --group cannot be empty")
	}
	if o.parent && len(o.serviceAccounts) > 0 {
		errs.addf("a ServiceAccount cannot own a workspace; with --parent, give --user or --group")
	}
	if o.confirmPaths && (o.parent || len(o.serviceAccounts) > 0) {
		errs.addf("--confirm-paths goes with --user or --group, and not with --parent or --service-account")
	}
	if len(o.backendFor) > 0 && (o.parent || o.confirmPaths) {
		errs.addf("--backend-for does not go with --parent or --confirm-paths")
	}
	chosen := o.providers.chosen
	if o.parent && len(chosen) > 0 && len(parentRules(chosen)) == 0 {
		errs.addf("none of these providers creates child workspaces; leave --parent out")
	}
	for _, account := range o.serviceAccounts {
		subject := serviceAccountSubject(account)
		validNamespace := len(validation.IsDNS1123Label(subject.Namespace)) == 0
		validName := len(validation.IsDNS1123Subdomain(subject.Name)) == 0
		if !validNamespace || !validName {
			errs.addf("--service-account %q is not NAMESPACE:NAME", account)
		}
	}
	return errs.join()
}

func (a *app) printRBAC(o *rbacOptions) error {
	name := o.roleName
	isAnotherProgram := a.name != rbac.DefaultRole || len(o.exports) > 0
	if name == rbac.DefaultRole && isAnotherProgram && !o.confirmPaths {
		fmt.Fprintf(a.stderr, "Warning: every Bindery program names its roles %q by default. If another one runs in this workspace, "+
			"each gets access to the other's exports, so pass --role-name and --leader-elect-name.\n", name)
	}
	if deployment := o.deployment.summary(); deployment.LeasesAreElsewhere {
		a.printStderr("Note: in the cluster of --leader-elect-kubeconfig, also allow get, create and update on Leases in the namespace %s.",
			deployment.LeaseNamespace)
	}
	if o.parent {
		name += "-parent" // The provider workspace can be a parent too, and then needs both roles.
	}
	if o.confirmPaths {
		name += "-paths"
	}
	subjects := rbac.Subjects(o.users, o.groups)
	for _, account := range o.serviceAccounts {
		subjects = append(subjects, serviceAccountSubject(account))
	}

	rules := o.rules()
	if len(o.backendFor) > 0 {
		inBackend, err := backendRules(o.providers.all, o.backendFor)
		if err != nil {
			return err
		}
		rules = permissions.Rules{ClusterWide: inBackend}
	}
	objects := roleObjects("ClusterRole", metav1.ObjectMeta{Name: name}, rules.ClusterWide, subjects)
	for _, namespace := range slices.Sorted(maps.Keys(rules.ByNamespace)) {
		objectMeta := metav1.ObjectMeta{Namespace: namespace, Name: name}
		objects = append(objects, roleObjects("Role", objectMeta, rules.ByNamespace[namespace], subjects)...)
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

func (o *rbacOptions) rules() permissions.Rules {
	var rules permissions.Rules
	switch {
	case o.parent:
		rules.ClusterWide = parentRules(o.providers.chosen)
	case o.confirmPaths:
		rules.ClusterWide = rbac.ConfirmPaths()
	default:
		rules = permissions.For(o.deployment.summary(), o.providers.chosen)
		if len(o.exports) > 0 {
			rules.ClusterWide = append(rules.ClusterWide, rbac.Exports(o.exports...)...)
		}
	}

	// A workspace's own ServiceAccounts have access to it without a rule.
	onlyServiceAccounts := len(o.serviceAccounts) > 0 && len(o.users) == 0 && len(o.groups) == 0
	if !onlyServiceAccounts {
		rules.ClusterWide = append(rules.ClusterWide, rbac.Access()...)
	}
	return rules
}

// roleObjects returns a Role or ClusterRole, followed by its binding if there are subjects. The cluster-wide
// kinds have the same fields as the namespaced ones, so the same Go types serve for both.
func roleObjects(kind string, objectMeta metav1.ObjectMeta, rules []rbacv1.PolicyRule, subjects []rbacv1.Subject) []any {
	apiVersion := rbacv1.SchemeGroupVersion.String()
	role := &rbacv1.Role{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiVersion, Kind: kind},
		ObjectMeta: objectMeta,
		Rules:      rules,
	}
	if len(subjects) == 0 {
		return []any{role}
	}
	roleBinding := &rbacv1.RoleBinding{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiVersion, Kind: kind + "Binding"},
		ObjectMeta: objectMeta,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: objectMeta.Name},
		Subjects:   subjects,
	}
	return []any{role, roleBinding}
}

// serviceAccountSubject converts NAMESPACE:NAME.
func serviceAccountSubject(account string) rbacv1.Subject {
	namespace, name, _ := strings.Cut(account, ":")
	return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name}
}

func parentRules(providers []provider.Provider) []rbacv1.PolicyRule {
	var rules []rbacv1.PolicyRule
	for _, p := range providers {
		rules = append(rules, p.ParentRBAC...)
	}
	return rules
}

// backendRules returns what the providers need in a backend for the objects in the files.
func backendRules(providers []provider.Provider, files []string) ([]rbacv1.PolicyRule, error) {
	var objects []provider.Object
	for _, file := range files {
		inFile, err := provider.ReadFile(file)
		if err != nil {
			return nil, err
		}
		objects = append(objects, inFile...)
	}

	var rules []rbacv1.PolicyRule
	for _, p := range providers {
		if p.BackendRBAC == nil {
			continue
		}
		ofProvider, err := p.BackendRBAC(objects)
		if err != nil {
			return nil, err
		}
		rules = append(rules, ofProvider...)
	}
	if len(rules) == 0 {
		return nil, fmt.Errorf("%s: found no object for which a provider knows the rules in a backend", strings.Join(files, ", "))
	}
	namespaces := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"namespaces"}, Verbs: []string{"list", "create", "patch", "delete"}}
	return append(rules, namespaces), nil
}
