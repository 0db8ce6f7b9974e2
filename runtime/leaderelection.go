package runtime

import (
	"cmp"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/leases"
	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/runnable"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// LeaderElection says how replicas share the work, using Leases. A replica that
// loses a Lease stops the work that the Lease covers, keeps running, and tries to acquire it again.
type LeaderElection struct {
	// Name is the name of the global Lease, and the prefix of the Leases for shards and buckets. Default: "bindery".
	Name string
	// Namespace is the namespace of the Leases. Default: Config.Namespace.
	Namespace string
	// Rest, if set, holds the credentials for another cluster that has the Leases, such as the one that the program runs in.
	// Default: the provider workspace has them.
	Rest *rest.Config
	// LeaseDuration is how long other replicas wait before they take a Lease that is not being renewed. It is
	// rounded down to whole seconds. Default: 15 s.
	LeaseDuration time.Duration
	// RenewDeadline is how long the holder keeps working without a successful renewal. Default: 10 s.
	RenewDeadline time.Duration
	// RetryPeriod is the time between renewals, and between a standby's attempts to acquire. Default: 1 s.
	RetryPeriod time.Duration

	// ReplicaCount, if set, spreads the tenants over that many active replicas, up to 16. ReplicaIndex says
	// which of them this one is, counting from 0.
	ReplicaIndex, ReplicaCount int
	// SplitCache caches only the objects of the tenants that belong to ReplicaIndex. Reads of other tenants, as from
	// a webhook, go to the server, and Manager.List leaves them out. It needs ReplicaCount.
	SplitCache bool
}

// Validate returns the error that NewManager would return for these settings.
func (l LeaderElection) Validate() error {
	l = l.withDefaults("default")
	if !isDNSLabel(l.Name) || !isDNSLabel(l.Namespace) {
		return fmt.Errorf("%q cannot name a Lease; use lower-case letters, digits and dashes", l.Namespace+"/"+l.Name)
	}
	canRetryRenewal := l.RetryPeriod > 0 && l.RenewDeadline >= 2*l.RetryPeriod
	stopsBeforeExpiry := l.RenewDeadline < l.LeaseDuration.Truncate(time.Second)
	if !canRetryRenewal || !stopsBeforeExpiry {
		return fmt.Errorf("the lease duration (%s, in whole seconds) must be above the renew deadline (%s), "+
			"and that at least twice the retry period (%s)", l.LeaseDuration, l.RenewDeadline, l.RetryPeriod)
	}
	if l.ReplicaCount < 0 || l.ReplicaCount > leases.Buckets {
		return fmt.Errorf("the replica count is %d, and must be from 1 to %d; split by shard for more", l.ReplicaCount, leases.Buckets)
	}
	if l.ReplicaIndex < 0 || l.ReplicaIndex >= max(1, l.ReplicaCount) {
		return fmt.Errorf("the replica index is %d, and must be from 0 to below the replica count, %d", l.ReplicaIndex, l.ReplicaCount)
	}
	if l.SplitCache && l.ReplicaCount == 0 {
		return errors.New("the cache can be split only among several active replicas; set the replica count")
	}
	return nil
}

func (l LeaderElection) withDefaults(namespace string) LeaderElection {
	l.Name = cmp.Or(l.Name, "bindery")
	l.Namespace = cmp.Or(l.Namespace, namespace)
	l.LeaseDuration = cmp.Or(l.LeaseDuration, 15*time.Second)
	l.RenewDeadline = cmp.Or(l.RenewDeadline, 10*time.Second)
	l.RetryPeriod = cmp.Or(l.RetryPeriod, time.Second)
	return l
}

// setUpElection creates the elector, and gives its fences to the tasks and the tenant tables.
func (m *Manager) setUpElection(cfg *rest.Config) error {
	var options *election.Options
	if m.config.LeaderElection != nil {
		var err error
		options, err = m.electionOptions(cfg)
		if err != nil {
			return err
		}
	}
	m.elector = election.NewElector(options, m.fenceChanged)
	m.tasks.Global = m.elector.Global
	m.tenants.FenceOf = m.elector.FenceOf
	m.providerTable.FenceOf = func(logicalcluster.Name) *election.Fence { return m.elector.Global }

	if options == nil || options.ReplicaCount == 0 {
		return nil
	}
	return m.tasks.Add(runnable.Task{
		Name:    "bindery.dev/buckets",
		Every:   2 * options.LeaseDuration,
		Timeout: m.config.Timeout,
		Run:     m.elector.CheckBuckets,
	})
}

func (m *Manager) electionOptions(cfg *rest.Config) (*election.Options, error) {
	settings := m.config.LeaderElection.withDefaults(m.config.Namespace)
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	m.leasePool = m.kcp
	if settings.Rest != nil {
		cfg = m.withClientDefaults(settings.Rest)
		pool, err := transport.NewPool(transport.Credentials{Config: cfg}, cfg.Host)
		if err != nil {
			return nil, fmt.Errorf("the credentials for the Leases cannot be used: %w", err)
		}
		m.leasePool = pool
	}
	// A client-side rate limit must never delay a renewal.
	cfg = rest.CopyConfig(cfg)
	cfg.QPS = -1
	cfg.RateLimiter = nil
	// The timeout leaves room for a second attempt before the renew deadline.
	httpClient := &http.Client{Transport: m.leasePool.HTTP.Transport, Timeout: max(time.Second, settings.RenewDeadline/2)}
	leaseClient, err := coordinationclient.NewForConfigAndClient(cfg, httpClient)
	if err != nil {
		return nil, err
	}

	hostname, _ := os.Hostname() // Without it, the random part is enough to tell replicas apart.
	return &election.Options{
		Client:        leaseClient,
		Log:           m.log,
		Identity:      hostname + "_" + cryptorand.Text(),
		Namespace:     settings.Namespace,
		Exports:       func() []string { return m.exports.Names() },
		LeaseDuration: settings.LeaseDuration,
		RenewDeadline: settings.RenewDeadline,
		RetryPeriod:   settings.RetryPeriod,
		Mode: leases.Mode{
			Global:    settings.Name,
			Shard:     m.config.Shard,
			Partition: m.config.Partition,
			Bucketed:  settings.ReplicaCount > 0,
		},
		ReplicaIndex: settings.ReplicaIndex,
		ReplicaCount: settings.ReplicaCount,
	}, nil
}

func (m *Manager) fenceChanged(fence *election.Fence) {
	if m.isStopping() {
		return
	}
	m.tenants.NotifyFenceChanged(fence)
	m.providerTable.NotifyFenceChanged(fence)
}
