package cli

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/spf13/pflag"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/leases"
	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/permissions"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
)

// A deployment is the flags of "serve" that decide which rights and Leases it needs. "rbac" and "doctor" take them too.
type deployment struct {
	publish, elect              bool
	namespace, shard, partition string
	leases                      runtime.LeaderElection
}

func (o *deployment) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&o.publish, "publish", true, "have \"serve\" install the providers' APIs in the workspace at its start")
	flags.StringVar(&o.namespace, "namespace", "default", "`namespace` of Bindery's records and Leases in the provider workspace")
	flags.StringVar(&o.shard, "shard", "", "serve only the kcp shard whose virtual workspaces are at this `URL`")
	flags.StringVar(&o.partition, "partition", "", "serve only the endpoint slices of the Partition of this `name`")
	flags.BoolVar(&o.elect, "leader-elect", false, "work only while holding a Lease in the workspace, and otherwise stand by")
	flags.StringVar(&o.leases.Name, "leader-elect-name", "bindery", "`name` of the global Lease, which starts those of shards and buckets")
	flags.StringVar(&o.leases.Namespace, "leader-elect-namespace", "", "`namespace` of the Leases (default: --namespace)")
	flags.DurationVar(&o.leases.LeaseDuration, "leader-elect-lease-duration", 15*time.Second, "how long others wait for a Lease that is not renewed")
	flags.DurationVar(&o.leases.RenewDeadline, "leader-elect-renew-deadline", 10*time.Second, "how long a holder works on without a renewal")
	flags.DurationVar(&o.leases.RetryPeriod, "leader-elect-retry-period", time.Second, "pause between renewals, and between attempts of a standby")
	flags.IntVar(&o.leases.ReplicaCount, "replica-count", 0, "spread the tenants over this many active replicas, 16 at most; implies --leader-elect")
	flags.IntVar(&o.leases.ReplicaIndex, "replica-index", 0, "which of --replica-count replicas this is, from 0")
}

func (o *deployment) check() error {
	var found mistakes
	found.addIf(len(validation.IsDNS1123Label(o.namespace)) > 0, "--namespace %q cannot name a namespace", o.namespace)
	found.addIf(o.shard != "" && kcpapi.HostOf(o.shard) == "", "--shard is not a URL of the form https://HOST:PORT")
	found.addIf(o.shard != "" && o.partition != "", "--shard and --partition are both set; choose one")
	found.addIf(o.leases.ReplicaCount == 0 && o.leases.ReplicaIndex != 0, "--replica-index needs --replica-count")
	if election := o.election(); election != nil {
		found.add(election.Validate())
	}
	return errors.Join(found...)
}

// election is nil if the replica takes no Lease.
func (o *deployment) election() *runtime.LeaderElection {
	if !o.elect && o.leases.ReplicaCount == 0 {
		return nil
	}
	return &o.leases
}

func (o *deployment) leaseNamespace() string { return cmp.Or(o.leases.Namespace, o.namespace) }

func (o *deployment) mode() leases.Mode {
	return leases.Mode{Global: o.leases.Name, Shard: o.shard, Partition: o.partition, Bucketed: o.leases.ReplicaCount > 0}
}

// needs returns the least with which "serve" runs the providers.
func (o *deployment) needs(providers []provider.Provider) permissions.Rules {
	needs := permissions.Rules{ByNamespace: map[string][]rbacv1.PolicyRule{}}
	add := func(to []rbacv1.PolicyRule, rules ...rbacv1.PolicyRule) []rbacv1.PolicyRule {
		for _, rule := range rules {
			if !slices.ContainsFunc(to, func(have rbacv1.PolicyRule) bool { return reflect.DeepEqual(have, rule) }) {
				to = append(to, rule)
			}
		}
		return to
	}
	if names := exportNames(providers); len(names) > 0 {
		if needs.ClusterWide = rbac.Exports(names...); o.publish {
			needs.ClusterWide = add(needs.ClusterWide, rbac.Publish(names...)...)
		}
	}
	for _, p := range providers {
		needs.ClusterWide = add(needs.ClusterWide, p.RBAC...)
		if len(p.NamespaceRBAC) > 0 {
			needs.ByNamespace[o.namespace] = add(needs.ByNamespace[o.namespace], p.NamespaceRBAC...)
		}
		if o.publish {
			needs.ClusterWide = add(needs.ClusterWide, publishingRules(p)...)
		}
	}
	if o.election() != nil {
		needs.ByNamespace[o.leaseNamespace()] = add(needs.ByNamespace[o.leaseNamespace()], rbac.Leases(o.mode().All()...)...)
		if o.shard != "" {
			needs.ByNamespace[o.leaseNamespace()] = add(needs.ByNamespace[o.leaseNamespace()], rbac.OtherLeases()...)
		}
	}
	return needs
}

// publishingRules are those beyond rbac.Publish.
func publishingRules(p provider.Provider) (rules []rbacv1.PolicyRule) {
	var crds []string
	for _, crd := range p.CRDs {
		crds = append(crds, crd.Name)
	}
	if len(crds) > 0 {
		rules = rbac.Install(crds...)
	}
	for _, export := range p.Exports {
		if len(export.BindUsers)+len(export.BindGroups) > 0 {
			rules = append(rules, rbac.Grant(export.Name)...)
		}
		if slices.ContainsFunc(export.Claims, func(c publish.Claim) bool {
			return c.IdentityHash == "" && c.From == "" && !clientgoscheme.Scheme.IsGroupRegistered(c.Group)
		}) {
			rules = append(rules, rbac.Identities()...)
		}
	}
	return rules
}
