package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/leases"
	"github.com/bindery-kcp/bindery/pkg/internal/permissions"
	"github.com/bindery-kcp/bindery/runtime"
)

// inCluster is the value of --leader-elect-kubeconfig that stands for the Pod's ServiceAccount.
const inCluster = "in-cluster"

// deploymentFlags are the flags of "serve" that determine which RBAC rules and Leases it needs. "rbac" and
// "doctor" have the same flags, so that they can work those out.
type deploymentFlags struct {
	publish     bool
	namespace   string
	shard       string
	partition   string
	leaderElect bool
	election    runtime.LeaderElection
	// leaseKubeconfig is a file or inCluster. It is empty if the Leases are in the provider workspace.
	leaseKubeconfig string
}

func (d *deploymentFlags) addFlags(flags *pflag.FlagSet, programName string) {
	flags.BoolVar(&d.publish, "publish", true,
		"have \"serve\" publish the providers' exports and install their CRDs when it starts")
	flags.StringVar(&d.namespace, "namespace", "default",
		"`namespace` in the provider workspace for Leases, and for the ConfigMaps that record tenants")
	flags.StringVar(&d.shard, "shard", "", "serve only the kcp shard whose virtual workspaces are at this `URL`")
	flags.StringVar(&d.partition, "partition", "", "serve only the endpoint slices of the Partition of this `name`")

	flags.BoolVar(&d.leaderElect, "leader-elect", false,
		"turn on leader election: reconcile only while holding a Lease")
	flags.StringVar(&d.election.Name, "leader-elect-name", programName,
		"`name` of the global Lease, and prefix of the Leases of shards and buckets")
	flags.StringVar(&d.election.Namespace, "leader-elect-namespace", "", "`namespace` of the Leases (default: --namespace)")
	flags.StringVar(&d.leaseKubeconfig, "leader-elect-kubeconfig", "",
		"kubeconfig `file` of a cluster that has the Leases, or "+inCluster+" for the Pod's own (default: the provider workspace has them)")
	flags.DurationVar(&d.election.LeaseDuration, "leader-elect-lease-duration", 15*time.Second,
		"how long a standby waits before it takes over a Lease that is not renewed")
	flags.DurationVar(&d.election.RenewDeadline, "leader-elect-renew-deadline", 10*time.Second,
		"how long the leader keeps working while it cannot renew its Lease")
	flags.DurationVar(&d.election.RetryPeriod, "leader-elect-retry-period", time.Second,
		"interval between attempts to renew or acquire a Lease")
	flags.IntVar(&d.election.ReplicaCount, "replica-count", 0,
		"divide the tenants among this many active replicas, 16 at most; implies --leader-elect")
	flags.IntVar(&d.election.ReplicaIndex, "replica-index", 0, "index of this replica among --replica-count, from 0")
	flags.BoolVar(&d.election.SplitCache, "split-cache", false,
		"with --replica-count, cache only the objects of this replica's own tenants")
}

func (d *deploymentFlags) validate() error {
	var errs errorList
	if len(validation.IsDNS1123Label(d.namespace)) > 0 {
		errs.addf("--namespace %q cannot name a namespace", d.namespace)
	}
	if d.shard != "" && kcpapi.HostOf(d.shard) == "" {
		errs.addf("--shard is not a URL of the form https://HOST:PORT")
	}
	if d.shard != "" && d.partition != "" {
		errs.addf("--shard and --partition are both set; choose one")
	}
	if d.leaseKubeconfig != "" && !d.usesLeaderElection() {
		errs.addf("--leader-elect-kubeconfig needs --leader-elect")
	}
	if d.election.ReplicaCount == 0 && d.election.ReplicaIndex != 0 {
		errs.addf("--replica-index needs --replica-count")
	}
	if d.election.ReplicaCount == 0 && d.election.SplitCache {
		errs.addf("--split-cache needs --replica-count")
	} else if d.usesLeaderElection() {
		errs.add(d.election.Validate())
	}
	return errs.join()
}

func (d *deploymentFlags) usesLeaderElection() bool {
	return d.leaderElect || d.election.ReplicaCount != 0
}

// loadLeaseConfig returns nil if the Leases are in the provider workspace.
func (d *deploymentFlags) loadLeaseConfig() (*rest.Config, error) {
	switch d.leaseKubeconfig {
	case "":
		return nil, nil
	case inCluster:
		cfg, err := rest.InClusterConfig()
		if err != nil {
			return nil, fmt.Errorf("--leader-elect-kubeconfig %s needs a Pod with a ServiceAccount token: %w", inCluster, err)
		}
		return cfg, nil
	default:
		return kcpclient.LoadKubeconfig(d.leaseKubeconfig, "--leader-elect-kubeconfig")
	}
}

// applyTo copies the flags into a manager's configuration.
func (d *deploymentFlags) applyTo(config *runtime.Config) (err error) {
	config.Namespace = d.namespace
	config.Shard = d.shard
	config.Partition = d.partition
	if d.usesLeaderElection() {
		election := d.election
		election.Rest, err = d.loadLeaseConfig()
		config.LeaderElection = &election
	}
	return err
}

// summary returns what "rbac" and "doctor" need to know about the deployment.
func (d *deploymentFlags) summary() permissions.Deployment {
	return permissions.Deployment{
		Publish:            d.publish,
		Namespace:          d.namespace,
		LeaderElection:     d.usesLeaderElection(),
		LeasesAreElsewhere: d.leaseKubeconfig != "",
		LeaseNamespace:     cmp.Or(d.election.Namespace, d.namespace),
		LeaseMode: leases.Mode{
			Global:    d.election.Name,
			Shard:     d.shard,
			Partition: d.partition,
			Bucketed:  d.election.ReplicaCount > 0,
		},
	}
}
