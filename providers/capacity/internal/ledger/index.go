package ledger

import "github.com/bindery-kcp/bindery/api/capacity/v1alpha1"

// A Key is one value in one index.
type Key struct {
	index Index
	value string
}

// An Index is one way to look rows up.
type Index int

const (
	// Stock has the Instances in the inventory, by offering.
	Stock Index = iota
	// Free has those that can be sold, by offering.
	Free
	// Returning has the Instances that are released and not yet free, by offering.
	Returning
	// ClaimedBy has Instances by the name of their holder's Transaction.
	ClaimedBy
	// Workspace has Instances by their holder's path and cluster ID, and TenantClusters by their spec.workspace.
	Workspace
	// NodeIn has Instances by the TenantCluster of their Node.
	NodeIn
	// Waiting has the Transactions that wait for the stock here, by offering.
	Waiting
	// BoughtBy has all Transactions, by BuyerKey.
	BoughtBy
	// Open has those that are not over, by BuyerKey.
	Open
	// Granted has the Transactions that hold or have purchased stock here, by the ID of each instance.
	Granted
	// Token has Peers by the hash of each token.
	Token
)

// Of returns the key of a value.
func (i Index) Of(value string) Key { return Key{i, value} }

// BuyerKey is the same for all purchases of one tenant or peer. No cluster ID has a slash.
func BuyerKey(b v1alpha1.Buyer) string {
	if b.Peer != "" {
		return "peer/" + b.Peer
	}
	return b.Cluster
}

func instanceKeys(i *v1alpha1.Instance) (keys []Key) {
	if !i.Spec.Removed {
		keys = append(keys, Stock.Of(i.Spec.Offering))
	}
	if holder := i.Status.Holder; holder != nil {
		keys = append(keys, ClaimedBy.Of(holder.Transaction), Workspace.Of(holder.Buyer.Cluster), Workspace.Of(holder.Buyer.Path))
	} else if InService(i) {
		keys = append(keys, Free.Of(i.Spec.Offering))
	}
	if i.Status.ReleasedAt != nil {
		keys = append(keys, Returning.Of(i.Spec.Offering))
	}
	if node := i.Status.Node; node != nil {
		keys = append(keys, NodeIn.Of(node.Cluster))
	}
	return keys
}

func transactionKeys(t *v1alpha1.Transaction) []Key {
	keys := []Key{BoughtBy.Of(BuyerKey(t.Spec.Buyer))}
	if !Ended(t) {
		keys = append(keys, Open.Of(BuyerKey(t.Spec.Buyer)))
	}
	switch {
	case Ended(t) || t.Spec.Seller != "":
	case Committed(t):
		for _, item := range t.Status.Instances {
			keys = append(keys, Granted.Of(item.ID))
		}
	case !t.Spec.Released:
		keys = append(keys, Waiting.Of(t.Spec.Offering))
	}
	return keys
}

func peerKeys(p *v1alpha1.Peer) (keys []Key) {
	if p.Spec.Buyer != nil {
		for _, hash := range p.Spec.Buyer.TokenHashes {
			keys = append(keys, Token.Of(hash))
		}
	}
	return keys
}

func clusterKeys(c *v1alpha1.TenantCluster) []Key { return []Key{Workspace.Of(c.Spec.Workspace)} }
