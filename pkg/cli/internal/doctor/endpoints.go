package doctor

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// checkEndpointSlice checks that the export has a usable endpoint slice, and returns true if it has.
func (c exportChecker) checkEndpointSlice() bool {
	check := c.checkName("endpoint slice")
	err := c.export.SliceErr
	switch {
	case err == nil:
		c.pass(check)
	case apierrors.IsForbidden(err):
		c.reportReadError(check, err)
	case errors.Is(err, kcpapi.ErrNoSlice):
		c.fail(check, err, c.republishFix())
	default:
		c.fail(check, err, "see the slice's conditions: "+c.kubectl("describe apiexportendpointslices"))
	}
	return err == nil
}

// checkEndpoints checks that each endpoint has answered.
func (c exportChecker) checkEndpoints() {
	for _, endpoint := range c.export.Endpoints {
		check := c.checkName("endpoint " + terminal.Line(endpoint.URL))
		c.passOrFail(check, endpoint.Err, c.endpointFix(endpoint.Err))
	}
}

func (c exportChecker) endpointFix(err error) string {
	switch {
	case isUntrustedCertificate(err):
		return "trust the shard's CA too: " + c.setCluster("--certificate-authority BUNDLE_OF_BOTH_CAS")
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
		return fmt.Sprintf("use credentials that every shard accepts, with the rules of %s rbac%s",
			c.CommandLine.Program, c.CommandLine.DeploymentFlags)
	default:
		return "check that the shard runs, and that its address can be reached from here: " +
			"kubectl --server https://KCP/clusters/root get shards -o wide"
	}
}

// checkPartition checks that --partition, if it is set, selects one of the export's endpoint slices.
func (c exportChecker) checkPartition() {
	partition := c.LeaseMode.Partition
	if partition == "" {
		return
	}
	var cause error
	if !c.export.Partitions.Has(partition) {
		cause = fmt.Errorf("none of its endpoint slices has the partition %q", partition)
	}
	fix := "correct --partition, or create such a slice; " + c.kubectl("get apiexportendpointslices,partitions")
	c.passOrFail(c.checkName("shard or partition"), cause, fix)
}

// checkShards applies if each replica is limited to one shard with --shard. It checks that every shard
// that has tenants has a replica. No replica can notice by itself that another shard has none.
func (c exportChecker) checkShards(ctx context.Context) {
	if c.LeaseMode.Shard == "" || !c.LeaderElection {
		return
	}
	check := c.checkName("shard or partition")
	for _, endpoint := range c.export.Endpoints {
		if len(endpoint.Tenants) == 0 {
			continue
		}
		mode := c.LeaseMode
		mode.Shard = endpoint.URL
		unheld, err := c.unheldLeases(ctx, mode.TenantLeases())
		if err != nil {
			c.reportReadError(check, err)
			continue
		}

		host := kcpapi.HostOf(endpoint.URL)
		var cause error
		if len(unheld) > 0 {
			cause = fmt.Errorf("no replica serves the shard %s: none holds the Lease %s", host, terminal.Summarize(unheld))
		}
		c.passOrFail(check, cause, "start one with --shard https://"+host)
	}
}
