package doctor

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/survey"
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
		c.passOrFail(check, endpoint.Err, c.endpointFix(endpoint))
	}
}

// endpointFix tells apart the ways in which a shard can differ from the server in the kubeconfig.
func (c exportChecker) endpointFix(endpoint *survey.Endpoint) string {
	err := endpoint.Err
	rewriteHost := fmt.Sprintf("--endpoint-host %s=HOST:PORT", kcpapi.HostOf(endpoint.URL))
	_, isForOtherName := errors.AsType[x509.HostnameError](err)
	switch {
	case isForOtherName:
		return "the shard's certificate is for another name; connect to that with " + rewriteHost +
			", or set tls-server-name in a kubeconfig for --endpoint-kubeconfig"
	case isUntrustedCertificate(err):
		return "the shard has another CA; put that into a kubeconfig for --endpoint-kubeconfig, or trust both: " +
			c.setCluster("--certificate-authority BUNDLE_OF_BOTH_CAS")
	case apierrors.IsUnauthorized(err), strings.Contains(fmt.Sprint(err), "remote error: tls"):
		return "the shard does not know these credentials; give some that it knows with --endpoint-kubeconfig"
	case apierrors.IsForbidden(err):
		return fmt.Sprintf("the shard takes these credentials for a user without the rules of %s rbac%s; "+
			"grant those, or give other credentials with --endpoint-kubeconfig", c.CommandLine.Program, c.CommandLine.DeploymentFlags)
	default:
		return "check that the shard runs: kubectl --server https://KCP/clusters/root get shards -o wide; " +
			"if it has another address from here, pass " + rewriteHost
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
