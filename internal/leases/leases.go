// Package leases defines the names of the Leases for leader election, and which Lease covers which tenant.
// The runtime acquires these Leases, "rbac" grants access to them, and "doctor" checks that they are held.
//
// Replicas of two releases run side by side during an upgrade and must compete for the same Leases, so
// neither the names nor the buckets may ever change.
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

// Buckets is the number of groups into which active-active replicas divide the tenants. Each has a Lease.
const Buckets = 16

// BucketOf returns the bucket of a tenant. It is the same for every export that the tenant binds.
func BucketOf(cluster logicalcluster.Name) int {
	return int(crc32.ChecksumIEEE([]byte(cluster)) % Buckets)
}

// A Mode describes how replicas divide the tenants, which determines the names of their Leases.
type Mode struct {
	// Global is the name of the Lease for work that is done once, such as publishing. All other names start with it.
	Global string
	// Shard, if set, is the URL of the one kcp shard that the replicas serve.
	Shard string
	// Partition, if set, is the one Partition that the replicas serve. It cannot be combined with Shard.
	Partition string
	// Bucketed is true if the tenants are divided into Buckets.
	Bucketed bool
}

// TenantLeases returns the names of the Leases that a replica needs in order to work on tenants: one for each
// bucket, in order, or else a single one.
func (m Mode) TenantLeases() []string {
	prefix := m.Global + m.scopeSuffix()
	if !m.Bucketed {
		return []string{prefix}
	}
	var names []string
	for bucket := range Buckets {
		names = append(names, fmt.Sprintf("%s-bucket-%d", prefix, bucket))
	}
	return names
}

func (m Mode) scopeSuffix() string {
	if m.Shard != "" {
		digest := sha256.Sum256([]byte(kcpapi.HostOf(m.Shard)))
		return fmt.Sprintf("-shard-%x", digest[:4])
	}
	if m.Partition != "" {
		return "-partition-" + m.Partition
	}
	return ""
}

// All returns the name of the global Lease, followed by the TenantLeases that differ from it.
func (m Mode) All() []string {
	names := append([]string{m.Global}, m.TenantLeases()...)
	return slices.Compact(names)
}

// Live reports whether a Lease has a holder that is renewing it. It waits for twice the lease duration,
// because the holder's clock may differ from the reader's.
func Live(lease *coordinationv1.Lease) bool {
	spec := lease.Spec
	if ptr.Deref(spec.HolderIdentity, "") == "" || spec.RenewTime == nil {
		return false
	}
	duration := time.Duration(ptr.Deref(spec.LeaseDurationSeconds, 0)) * time.Second
	return time.Since(spec.RenewTime.Time) <= 2*duration
}
