// Package leases names the Leases of replicas. The names are stored, and replicas of two
// releases run side by side during an upgrade, so nothing here may ever change.
package leases

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
)

// Buckets is the number of buckets.
const Buckets = 16

// BucketOf returns the bucket of a tenant, which is the same for every export that it binds.
func BucketOf(cluster logicalcluster.Name) int {
	return int(crc32.ChecksumIEEE([]byte(cluster)) % Buckets)
}

// A Mode is how replicas share the work.
type Mode struct {
	// Global is the name of the global Lease.
	Global string
	// At most one of Shard, a URL, and Partition is set.
	Shard, Partition string
	Bucketed         bool
}

// Tenants returns the names of the Leases that guard tenants, by bucket if there are buckets.
func (m Mode) Tenants() (names []string) {
	name := m.Global
	if m.Shard != "" {
		digest := sha256.Sum256([]byte(kcpapi.HostOf(m.Shard)))
		name += fmt.Sprintf("-shard-%x", digest[:4])
	} else if m.Partition != "" {
		name += "-partition-" + m.Partition
	}
	if !m.Bucketed {
		return []string{name}
	}
	for bucket := range Buckets {
		names = append(names, fmt.Sprintf("%s-bucket-%d", name, bucket))
	}
	return names
}

// All returns the global name, and then those of Tenants.
func (m Mode) All() []string { return slices.Compact(append([]string{m.Global}, m.Tenants()...)) }

// Live reports whether a Lease has a holder that renews it. It allows for clocks that are a lease duration apart.
func Live(l *coordinationv1.Lease) bool {
	lasts := 2 * time.Duration(ptr.Deref(l.Spec.LeaseDurationSeconds, 0)) * time.Second
	return ptr.Deref(l.Spec.HolderIdentity, "") != "" && l.Spec.RenewTime != nil && time.Since(l.Spec.RenewTime.Time) <= lasts
}
