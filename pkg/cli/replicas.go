package cli

import (
	"errors"
	"time"

	"github.com/spf13/pflag"

	"github.com/bindery-kcp/bindery/runtime"
)

// replicaOptions are the flags that say how replicas share the work.
type replicaOptions struct {
	elect  bool
	leases runtime.LeaderElection
}

func (o *replicaOptions) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&o.elect, "leader-elect", false, "work only while holding a Lease in the workspace, and otherwise stand by")
	flags.StringVar(&o.leases.Name, "leader-elect-name", "bindery", "`name` of the global Lease, which starts those of shards and buckets")
	flags.StringVar(&o.leases.Namespace, "leader-elect-namespace", "", "`namespace` of the Leases (default: --namespace)")
	flags.DurationVar(&o.leases.LeaseDuration, "leader-elect-lease-duration", 15*time.Second, "how long others wait for a Lease that is not renewed")
	flags.DurationVar(&o.leases.RenewDeadline, "leader-elect-renew-deadline", 10*time.Second, "how long a holder works on without a renewal")
	flags.DurationVar(&o.leases.RetryPeriod, "leader-elect-retry-period", time.Second, "pause between renewals, and between attempts of a standby")
	flags.IntVar(&o.leases.ReplicaCount, "replica-count", 0, "spread the tenants over this many active replicas, 16 at most; implies --leader-elect")
	flags.IntVar(&o.leases.ReplicaIndex, "replica-index", 0, "which of those replicas this is, from 0")
}

// election is nil if the replica takes no Lease.
func (o *replicaOptions) election() (*runtime.LeaderElection, error) {
	if o.leases.ReplicaCount == 0 && o.leases.ReplicaIndex != 0 {
		return nil, errors.New("--replica-index needs --replica-count")
	}
	if !o.elect && o.leases.ReplicaCount == 0 {
		return nil, nil
	}
	return &o.leases, o.leases.Validate()
}
