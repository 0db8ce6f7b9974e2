package ledger

import "github.com/bindery-kcp/bindery/api/capacity/v1alpha1"

// An Index is one way to look up objects in a Store.
type Index int

const (
	// StockByOffering has the Instances that are in the inventory file.
	StockByOffering Index = iota
	// FreeByOffering has the Instances that can be sold now.
	FreeByOffering
	// ReleasedByOffering has the Instances that have been released, and wait for cleaning or for their Node to go.
	ReleasedByOffering
	// ByHolder has Instances by the name of the Transaction that is their holder.
	ByHolder
	// ByWorkspace has Instances by both the path and the cluster ID of their holder,
	// and TenantClusters by spec.workspace.
	ByWorkspace
	// ByNodeCluster has Instances by the name of the TenantCluster that their Node is in.
	ByNodeCluster
	// WaitingByOffering has the Transactions that wait for this installation's stock.
	WaitingByOffering
	// ByBuyer has all Transactions, by BuyerKey.
	ByBuyer
	// ActiveByBuyer has the Transactions that have not ended, by BuyerKey.
	ActiveByBuyer
	// CommittedByInstanceID has the Transactions that hold or have purchased this installation's stock,
	// by the ID of each of their instances.
	CommittedByInstanceID
	// ByTokenHash has Peers by the hash of each of their tokens.
	ByTokenHash
)

// A Key is one value in one Index.
type Key struct {
	index Index
	value string
}

// Key returns the key for a value in the index.
func (i Index) Key(value string) Key {
	return Key{index: i, value: value}
}

// BuyerKey identifies a tenant or a peer. The two cannot collide, because a cluster ID has no slash.
func BuyerKey(b v1alpha1.Buyer) string {
	if b.Peer != "" {
		return "peer/" + b.Peer
	}
	return b.Cluster
}

func offeringKeys(*v1alpha1.Offering) []Key {
	return nil
}

func instanceKeys(i *v1alpha1.Instance) []Key {
	var keys []Key
	if !i.Spec.Removed {
		keys = append(keys, StockByOffering.Key(i.Spec.Offering))
	}

	holder := i.Status.Holder
	if holder == nil && InService(i) {
		keys = append(keys, FreeByOffering.Key(i.Spec.Offering))
	}
	if holder != nil {
		keys = append(keys,
			ByHolder.Key(holder.Transaction),
			ByWorkspace.Key(holder.Buyer.Cluster),
			ByWorkspace.Key(holder.Buyer.Path),
		)
	}

	if i.Status.ReleasedAt != nil {
		keys = append(keys, ReleasedByOffering.Key(i.Spec.Offering))
	}
	if i.Status.Node != nil {
		keys = append(keys, ByNodeCluster.Key(i.Status.Node.Cluster))
	}
	return keys
}

func transactionKeys(t *v1alpha1.Transaction) []Key {
	buyer := BuyerKey(t.Spec.Buyer)
	keys := []Key{ByBuyer.Key(buyer)}
	if Ended(t) {
		return keys
	}

	keys = append(keys, ActiveByBuyer.Key(buyer))
	if t.Spec.Seller != "" {
		return keys // A purchase from a peer does not touch the stock here.
	}

	switch {
	case Committed(t):
		for _, sold := range t.Status.Instances {
			keys = append(keys, CommittedByInstanceID.Key(sold.ID))
		}
	case !t.Spec.Released:
		keys = append(keys, WaitingByOffering.Key(t.Spec.Offering))
	}
	return keys
}

func peerKeys(p *v1alpha1.Peer) []Key {
	if p.Spec.Buyer == nil {
		return nil
	}
	var keys []Key
	for _, hash := range p.Spec.Buyer.TokenHashes {
		keys = append(keys, ByTokenHash.Key(hash))
	}
	return keys
}

func clusterKeys(c *v1alpha1.TenantCluster) []Key {
	return []Key{ByWorkspace.Key(c.Spec.Workspace)}
}
