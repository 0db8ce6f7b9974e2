package tenancy

import (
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
	"github.com/bindery-kcp/bindery/providers/tenancy/internal/tenants"
)

// options has the values of the provider's flags.
type options struct {
	tenants.Settings
	kubeconfig string
	defaults   tenants.Defaults
}

func defaultOptions() *options {
	return &options{
		Settings: tenants.Settings{
			SecretNamespace: metav1.NamespaceDefault,
			TokenLifetime:   24 * time.Hour,
			RepairPeriod:    time.Minute,
			MaxPerParent:    200,
		},
		defaults: tenants.Defaults{Plan: samplePlan},
	}
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.kubeconfig, "tenancy-kubeconfig", o.kubeconfig,
		"kubeconfig `file` of the user, not a ServiceAccount, who creates and owns Tenants' workspaces "+
			"(default: the main credentials)")
	flags.StringVar(&o.Server, "tenancy-server", o.Server,
		"`URL` of kcp in Tenants' kubeconfigs, such as that of a front proxy (default: the one in --tenancy-kubeconfig)")
	flags.StringVar(&o.CAFile, "tenancy-ca-file", o.CAFile,
		"`file` with the CA certificates for --tenancy-server; an empty file means the system's CAs "+
			"(default: the CA in --tenancy-kubeconfig)")
	flags.StringVar(&o.SecretNamespace, "tenancy-kubeconfig-namespace", o.SecretNamespace,
		"`namespace`, in each parent, of the Secrets with Tenants' kubeconfigs")
	flags.DurationVar(&o.TokenLifetime, "tenancy-kubeconfig-lifetime", o.TokenLifetime,
		"how long the token in a Tenant's kubeconfig lasts; it is replaced after half of that")
	flags.DurationVar(&o.RepairPeriod, "tenancy-repair-period", o.RepairPeriod,
		"longest time until drift in a Tenant's workspace is noticed")
	flags.IntVar(&o.MaxPerParent, "tenancy-max-per-parent", o.MaxPerParent,
		"most workspaces that one parent may have from Tenants, retained ones included")
	flags.StringSliceVar(&o.defaults.Names, "default-tenants", o.defaults.Names,
		"`names` of Tenants that are created at the start if they are missing")
	flags.StringVar(&o.defaults.Parent, "default-tenants-parent", o.defaults.Parent,
		"`path` of the workspace that has the --default-tenants (default: the provider workspace)")
	flags.StringVar(&o.defaults.Plan, "default-tenants-plan", o.defaults.Plan,
		"`name` of the Plan of the --default-tenants")
}

// defaultNames returns the names in --default-tenants, sorted, without duplicates and without spaces.
func (o *options) defaultNames() []string {
	names := sets.New[string]()
	for _, name := range o.defaults.Names {
		names.Insert(strings.Fields(name)...)
	}
	return sets.List(names)
}

// validate returns one error for each flag with an invalid value.
func (o *options) validate() error {
	var errs []error
	if o.Server != "" && !isServerURL(o.Server) {
		errs = append(errs, errors.New("--tenancy-server is not a URL of the form https://HOST:PORT, without a workspace"))
	}
	if o.CAFile != "" {
		if _, err := tenants.ReadCA(o.CAFile); err != nil {
			errs = append(errs, fmt.Errorf("--tenancy-ca-file: %w", err))
		}
	}
	if o.kubeconfig != "" {
		_, err := provider.LoadKubeconfig(o.kubeconfig, "--tenancy-kubeconfig")
		errs = append(errs, err)
	}
	if len(validation.IsDNS1123Label(o.SecretNamespace)) > 0 {
		errs = append(errs, fmt.Errorf("--tenancy-kubeconfig-namespace %q is not a valid namespace", o.SecretNamespace))
	}
	if o.TokenLifetime < 10*time.Minute || o.TokenLifetime > 8760*time.Hour {
		errs = append(errs, errors.New("--tenancy-kubeconfig-lifetime must be from 10m to 8760h"))
	}
	if o.RepairPeriod < time.Second {
		errs = append(errs, errors.New("--tenancy-repair-period must be 1s or more"))
	}
	if o.MaxPerParent < 1 {
		errs = append(errs, errors.New("--tenancy-max-per-parent must be 1 or more"))
	}
	errs = append(errs, o.validateDefaults()...)
	return errors.Join(errs...)
}

func (o *options) validateDefaults() []error {
	var errs []error
	for _, name := range o.defaultNames() {
		if len(validation.IsDNS1123Label(name)) > 0 {
			errs = append(errs, fmt.Errorf(
				"--default-tenants: %q is not a valid name for a workspace; use lower-case letters, digits and dashes", name))
		}
	}

	parent := logicalcluster.NewPath(o.defaults.Parent)
	isWorkspace := parent.IsValid() && parent != logicalcluster.Wildcard
	if !parent.Empty() && !isWorkspace {
		errs = append(errs, fmt.Errorf("--default-tenants-parent %q is not a workspace path, such as root:teams", parent))
	}
	if len(validation.IsDNS1123Subdomain(o.defaults.Plan)) > 0 {
		errs = append(errs, fmt.Errorf("--default-tenants-plan %q is not a valid name for a Plan", o.defaults.Plan))
	}
	return errs
}

// isServerURL reports whether text is an https URL to which the path of a workspace can be appended.
func isServerURL(text string) bool {
	if strings.ContainsAny(text, "?#") || strings.Contains(text, "/clusters/") {
		return false
	}
	parsed, err := url.Parse(text)
	if err != nil {
		return false
	}
	return parsed.Scheme == "https" && parsed.Host != "" && parsed.User == nil
}
