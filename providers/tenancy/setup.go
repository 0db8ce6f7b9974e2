package tenancy

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/tenancy/internal/owner"
	"github.com/bindery-kcp/bindery/providers/tenancy/internal/tenants"
	"github.com/bindery-kcp/bindery/runtime"
)

type options struct {
	tenants.Settings
	kubeconfig string
	defaults   tenants.Defaults
}

func defaultOptions() *options {
	return &options{
		Settings: tenants.Settings{SecretNamespace: metav1.NamespaceDefault, TokenLifetime: 24 * time.Hour, RepairPeriod: time.Minute, MaxPerParent: 200},
		defaults: tenants.Defaults{Plan: samplePlan},
	}
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.kubeconfig, "tenancy-kubeconfig", o.kubeconfig, "kubeconfig `file` of the user, not a ServiceAccount, who makes and owns Tenants' workspaces (default: the main credentials)")
	flags.StringVar(&o.Server, "tenancy-server", o.Server, "`URL` of kcp in Tenants' kubeconfigs, such as that of a front proxy (default: the one in --tenancy-kubeconfig)")
	flags.StringVar(&o.CAFile, "tenancy-ca-file", o.CAFile, "`file` with the authority for --tenancy-server; an empty file stands for the system's (default: the one in --tenancy-kubeconfig)")
	flags.StringVar(&o.SecretNamespace, "tenancy-kubeconfig-namespace", o.SecretNamespace, "`namespace`, in each parent, of the Secrets with Tenants' kubeconfigs")
	flags.DurationVar(&o.TokenLifetime, "tenancy-kubeconfig-lifetime", o.TokenLifetime, "how long the token in a Tenant's kubeconfig lasts; it is replaced after half of that")
	flags.DurationVar(&o.RepairPeriod, "tenancy-repair-period", o.RepairPeriod, "longest time until drift in a Tenant's workspace is noticed")
	flags.IntVar(&o.MaxPerParent, "tenancy-max-per-parent", o.MaxPerParent, "most workspaces that one parent may have from Tenants, retained ones included")
	flags.StringSliceVar(&o.defaults.Names, "default-tenants", o.defaults.Names, "`names` of Tenants that are created at the start if they are missing")
	flags.StringVar(&o.defaults.Parent, "default-tenants-parent", o.defaults.Parent, "`path` of the workspace that has the --default-tenants (default: the provider workspace)")
	flags.StringVar(&o.defaults.Plan, "default-tenants-plan", o.defaults.Plan, "`name` of the Plan of the --default-tenants")
}

// defaultNames returns each once, without spaces around it.
func (o *options) defaultNames() []string {
	names := sets.New[string]()
	for _, name := range o.defaults.Names {
		names.Insert(strings.Fields(name)...)
	}
	return sets.List(names)
}

func (o *options) check() error {
	var errs []error
	addIf := func(wrong bool, format string, args ...any) {
		if wrong {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	server, err := url.Parse(o.Server)
	addIf(o.Server != "" && (err != nil || server.Scheme != "https" || server.Host == "" || server.User != nil || strings.ContainsAny(o.Server, "?#") || strings.Contains(o.Server, "/clusters/")),
		"--tenancy-server is not a URL of the form https://HOST:PORT, without a workspace")
	if o.CAFile != "" {
		_, err := tenants.ReadCA(o.CAFile)
		addIf(err != nil, "--tenancy-ca-file: %w", err)
	}
	if o.kubeconfig != "" {
		_, err := provider.LoadKubeconfig(o.kubeconfig, "--tenancy-kubeconfig")
		errs = append(errs, err)
	}
	addIf(len(validation.IsDNS1123Label(o.SecretNamespace)) > 0, "--tenancy-kubeconfig-namespace %q cannot name a namespace", o.SecretNamespace)
	addIf(o.TokenLifetime < 10*time.Minute || o.TokenLifetime > 8760*time.Hour, "--tenancy-kubeconfig-lifetime must be from 10m to 8760h")
	addIf(o.RepairPeriod < time.Second, "--tenancy-repair-period must be 1s or more")
	addIf(o.MaxPerParent < 1, "--tenancy-max-per-parent must be 1 or more")
	for _, name := range o.defaultNames() {
		addIf(len(validation.IsDNS1123Label(name)) > 0, "--default-tenants: %q cannot name a workspace; use lower-case letters, digits and dashes", name)
	}
	parent := logicalcluster.NewPath(o.defaults.Parent)
	addIf(!parent.Empty() && (!parent.IsValid() || parent == logicalcluster.Wildcard), "--default-tenants-parent %q is not a workspace path, such as root:teams", parent)
	addIf(len(validation.IsDNS1123Subdomain(o.defaults.Plan)) > 0, "--default-tenants-plan %q cannot name a Plan", o.defaults.Plan)
	return errors.Join(errs...)
}

func (o *options) setup(_ context.Context, m *runtime.Manager) error {
	service := &tenants.Controller{Settings: o.Settings, Owners: &owner.Source{
		File: o.kubeconfig, Main: m.Multicluster().GetLocalManager().GetConfig(), Renewing: m.ProviderConfig().Transport,
	}}
	defaults := o.defaults
	defaults.Names = o.defaultNames()
	if err := service.Register(m); err != nil || len(defaults.Names) == 0 {
		return err
	}
	return m.AddTask(runtime.Task{Name: "tenancy-default-tenants", Run: func(ctx context.Context) error { return service.EnsureDefaults(ctx, defaults) }})
}
