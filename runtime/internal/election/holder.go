package election

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/bindery-kcp/bindery/internal/leases"
)

// mismatchGrace is how long the holder may lack one of a standby's exports. Both learn of a new one at their own pace.
const mismatchGrace = 5 * time.Second

// A holderClient is the client under a lease's lock, which itself passes on only the Lease's spec. It writes this
// replica's exports into the Lease, and compares them with those of another holder.
type holderClient struct {
	coordinationclient.LeaseInterface
	lease *lease
}

// Leases implements coordinationclient.LeasesGetter.
func (l *lease) Leases(namespace string) coordinationclient.LeaseInterface {
	return holderClient{LeaseInterface: l.options.Client.Leases(namespace), lease: l}
}

func (c holderClient) Create(ctx context.Context, obj *coordinationv1.Lease, opts metav1.CreateOptions) (*coordinationv1.Lease, error) {
	leases.SetExports(obj, c.lease.exports())
	return c.LeaseInterface.Create(ctx, obj, opts)
}

func (c holderClient) Update(ctx context.Context, obj *coordinationv1.Lease, opts metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	leases.SetExports(obj, c.lease.exports())
	updated, err := c.LeaseInterface.Update(ctx, obj, opts)
	if err == nil {
		c.lease.observeHolder(updated)
	}
	return updated, err
}

func (c holderClient) Get(ctx context.Context, name string, opts metav1.GetOptions) (*coordinationv1.Lease, error) {
	found, err := c.LeaseInterface.Get(ctx, name, opts)
	if err == nil {
		c.lease.observeHolder(found)
	}
	return found, err
}

func (l *lease) exports() []string {
	if l.options.Exports == nil {
		return nil
	}
	return l.options.Exports()
}

// observeHolder logs who holds the Lease, and notes whether that replica serves this one's exports.
func (l *lease) observeHolder(found *coordinationv1.Lease) {
	holder := ptr.Deref(found.Spec.HolderIdentity, "")
	isOther := holder != "" && holder != l.options.Identity
	if isOther && holder != l.lastHolder {
		l.log.Info("Standing by for the Lease", "holder", holder)
	}
	l.lastHolder = holder

	var missing []string
	if isOther {
		missing = leases.NotServed(found, l.exports())
	}
	if len(missing) == 0 {
		l.lastMatch = time.Now()
		l.setMismatch(nil)
		return
	}
	if l.lastMatch.IsZero() {
		l.lastMatch = time.Now()
	}
	if time.Since(l.lastMatch) >= mismatchGrace {
		l.setMismatch(fmt.Errorf("its holder %s does not serve the exports %q; "+
			"if that is another program, give this one its own --leader-elect-name", holder, missing))
	}
}

func (l *lease) setMismatch(err error) {
	l.mismatch.Store(&err)
	l.mismatches.Record(l.log, "Standing by", err)
}
