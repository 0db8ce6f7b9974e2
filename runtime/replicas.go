package runtime

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/leases"
	"github.com/bindery-kcp/bindery/runtime/internal/apiexport"
	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/runnable"
)

// LeaderElection says how replicas share the work, through Leases in the provider
// workspace. A replica that loses a Lease stops that work and stands by for it.
type LeaderElection struct {
	// Name is that of the global Lease, and starts those of shards and buckets. Default: "bindery".
	Name string
	// Namespace is that of the Leases. Default: Config.Namespace.
	Namespace string
	// LeaseDuration is how long others wait for a Lease that is not renewed, in whole seconds. Default: 15 s.
	LeaseDuration time.Duration
	// RenewDeadline is how long a holder works on without a renewal. Default: 10 s.
	RenewDeadline time.Duration
	// RetryPeriod is the pause between renewals, and between attempts of a standby. Default: 1 s.
	RetryPeriod time.Duration

	// ReplicaCount, if set, spreads the tenants over that many replicas, 16 at most.
	// ReplicaIndex says which of them this is, from 0.
	ReplicaIndex, ReplicaCount int
}

// Validate reports what NewManager would refuse.
func (l LeaderElection) Validate() error {
	switch l = l.withDefaults("default"); {
	case len(validation.IsDNS1123Label(l.Name)) > 0 || len(validation.IsDNS1123Label(l.Namespace)) > 0:
		return fmt.Errorf("%q cannot name a Lease; use lower-case letters, digits and dashes", l.Namespace+"/"+l.Name)
	case l.RetryPeriod < 0 || l.RenewDeadline < 2*l.RetryPeriod || l.LeaseDuration.Truncate(time.Second) <= l.RenewDeadline:
		return fmt.Errorf("the lease duration (%s, in whole seconds) must be above the renew deadline (%s), and that at least twice the retry period (%s)",
			l.LeaseDuration, l.RenewDeadline, l.RetryPeriod)
	case l.ReplicaCount < 0 || l.ReplicaCount > leases.Buckets:
		return fmt.Errorf("the replica count is %d, and must be from 1 to %d; split by shard for more", l.ReplicaCount, leases.Buckets)
	case l.ReplicaIndex < 0 || l.ReplicaIndex >= max(1, l.ReplicaCount):
		return fmt.Errorf("the replica index is %d, and must be from 0 to below the replica count, %d", l.ReplicaIndex, l.ReplicaCount)
	}
	return nil
}

func (l LeaderElection) withDefaults(namespace string) LeaderElection {
	l.Name, l.Namespace = cmp.Or(l.Name, "bindery"), cmp.Or(l.Namespace, namespace)
	l.LeaseDuration, l.RenewDeadline, l.RetryPeriod = cmp.Or(l.LeaseDuration, 15*time.Second), cmp.Or(l.RenewDeadline, 10*time.Second), cmp.Or(l.RetryPeriod, time.Second)
	return l
}

func (c Config) scope() apiexport.Scope {
	return apiexport.Scope{Host: kcpapi.HostOf(c.Shard), Partition: c.Partition}
}

func (m *Manager) planLeases(cfg *rest.Config) error {
	if m.config.LeaderElection == nil {
		m.plan = election.NewElector(nil, m.gateChanged)
		return nil
	}
	l := m.config.LeaderElection.withDefaults(m.config.Namespace)
	if err := l.Validate(); err != nil {
		return err
	}
	// No rate limit may come between a leader and its Lease.
	cfg = rest.CopyConfig(cfg)
	cfg.QPS, cfg.RateLimiter = -1, nil
	client, err := coordinationv1.NewForConfigAndClient(cfg, &http.Client{Transport: m.server.HTTP.Transport, Timeout: max(time.Second, l.RenewDeadline/2)})
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // The random part is enough to tell replicas apart.
	m.plan = election.NewElector(&election.Options{
		Client: client, Log: m.log, Holder: host + "_" + rand.Text(), Namespace: l.Namespace,
		Duration: l.LeaseDuration, RenewDeadline: l.RenewDeadline, RetryPeriod: l.RetryPeriod,
		Mode:  leases.Mode{Global: l.Name, Shard: m.config.Shard, Partition: m.config.Partition, Bucketed: l.ReplicaCount > 0},
		Index: l.ReplicaIndex, Count: l.ReplicaCount,
	}, m.gateChanged)
	if l.ReplicaCount == 0 {
		return nil
	}
	return m.tasks.Add(runnable.Task{Name: "bindery.dev/buckets", Every: 2 * l.LeaseDuration, Timeout: m.config.Timeout, Run: m.plan.CheckBuckets})
}

func (m *Manager) gateChanged(g *election.Fence) {
	if !m.stopping() {
		m.tenants.NotifyFenceChanged(g)
		m.home.NotifyFenceChanged(g)
	}
}
