package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/leases"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// checkLeaderElection checks that a running replica holds each Lease.
func (d *doctor) checkLeaderElection(ctx context.Context, exports []string) {
	const check = "leader"

	unheld, err := d.unheldLeases(ctx, d.LeaseMode.All())
	foundNoLease := apierrors.IsNotFound(err) || apierrors.IsForbidden(err)
	if foundNoLease && !d.LeaderElection {
		cause := errors.New("found no Lease, which is expected without --leader-elect")
		d.report(Skipped, check, cause, d.command("doctor --leader-elect"))
		return
	}
	if err != nil {
		d.reportReadError(check, err)
		return
	}

	flags := d.CommandLine.DeploymentFlags
	if d.LeaseMode.Bucketed {
		flags += " --replica-index INDEX"
	} else if !d.LeaderElection {
		flags += " --leader-elect"
	}
	cause := errorIfAny(unheld, "there is no live leader: no replica holds the Lease %s")
	d.passOrFail(check, cause, "find out why the replicas do not run, or start one: "+d.command("serve%s", flags))
	d.checkLeaderServes(ctx, d.ownExports(exports))
}

// ownExports returns those of the checked exports that this program is known to serve.
func (d *doctor) ownExports(exports []string) []string {
	if len(d.Exports) > 0 {
		return d.Exports
	}
	return slices.DeleteFunc(slices.Clone(exports), func(name string) bool { return !slices.Contains(d.KnownExports, name) })
}

// checkLeaderServes reports only if the leader is another program's, which has a Lease of the same name.
func (d *doctor) checkLeaderServes(ctx context.Context, exports []string) {
	var lease coordinationv1.Lease
	key := client.ObjectKey{Namespace: d.LeaseNamespace, Name: d.LeaseMode.Global}
	if err := d.getLease(ctx, key, &lease); err != nil {
		return // checkLeaderElection has reported that.
	}
	missing := leases.NotServed(&lease, exports)
	if len(missing) == 0 {
		return
	}
	verdict := Warning
	if d.LeaderElection {
		verdict = Failed
	}
	cause := fmt.Errorf("%s holds the Lease %s, and does not serve %s", *lease.Spec.HolderIdentity, key, terminal.Summarize(missing))
	d.report(verdict, "leader's exports", cause, "if that is another program, give this one its own --leader-elect-name")
}

// unheldLeases returns those of the named Leases that no running replica holds. A Lease that does not exist
// counts as unheld if leader election is on, and is a NotFound error otherwise.
func (d *doctor) unheldLeases(ctx context.Context, names []string) ([]client.ObjectKey, error) {
	var unheld []client.ObjectKey
	for _, name := range names {
		key := client.ObjectKey{Namespace: d.LeaseNamespace, Name: name}
		var lease coordinationv1.Lease
		err := d.getLease(ctx, key, &lease)
		if d.LeaderElection {
			err = client.IgnoreNotFound(err)
		}
		if err != nil {
			return nil, err
		}
		if !leases.Live(&lease) {
			unheld = append(unheld, key)
		}
	}
	return unheld, nil
}

// getLease reads from the cluster that has the Leases.
func (d *doctor) getLease(ctx context.Context, key client.ObjectKey, lease *coordinationv1.Lease) error {
	if d.leaseReader == nil {
		reader, err := d.newLeaseReader()
		if err != nil {
			return err
		}
		d.leaseReader = reader
	}
	return d.leaseReader.Get(ctx, key, lease)
}

func (d *doctor) newLeaseReader() (client.Reader, error) {
	if d.LoadLeaseConfig == nil {
		return d.workspace, nil
	}
	cfg, err := d.LoadLeaseConfig()
	if cfg == nil {
		return d.workspace, err
	}
	return kcpclient.New(cfg, d.workspace.Scheme())
}
