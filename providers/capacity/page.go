package capacity

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

// readPage returns the console's page of stock and contracts.
func readPage(ctx context.Context, reader client.Reader) ([]provider.Section, error) {
	var offerings v1alpha1.OfferingList
	if err := reader.List(ctx, &offerings); err != nil {
		return nil, err
	}
	var transactions v1alpha1.TransactionList
	if err := reader.List(ctx, &transactions); err != nil {
		return nil, err
	}
	return []provider.Section{stockSection(offerings.Items), contractsSection(transactions.Items)}, nil
}

func stockSection(offerings []v1alpha1.Offering) provider.Section {
	s := provider.Section{Title: "Stock", Columns: []string{"Offering", "Not free", "Free", "Waiting", "Price"}}
	for _, o := range offerings {
		taken := provider.Cell{Done: int(o.Status.Stock - o.Status.Free), Total: int(o.Status.Stock)}
		taken.Text = fmt.Sprintf("%d of %d", taken.Done, taken.Total)
		waiting := provider.Cell{Text: fmt.Sprint(o.Status.Waiting)}
		if o.Status.Waiting > 0 {
			waiting.State = provider.StateBusy
		}
		s.Rows = append(s.Rows, []provider.Cell{{Text: o.Name}, taken, {Text: fmt.Sprint(o.Status.Free)}, waiting, priceCell(&o.Spec.Price)})
	}
	if len(offerings) == 0 {
		s.Text = "Nothing is on offer. Give \"serve\" an inventory with --capacity-inventory."
	}
	return s
}

func contractsSection(transactions []v1alpha1.Transaction) provider.Section {
	s := provider.Section{Title: "Contracts", Columns: []string{"Buyer", "Offering", "Machines", "Ends", "Price"}}
	for _, t := range transactions {
		if t.Status.Phase != v1alpha1.PhasePurchased {
			continue
		}
		buyer := provider.Cell{Text: cmp.Or(t.Spec.Buyer.Path, t.Spec.Buyer.Cluster), Tenant: logicalcluster.Name(t.Spec.Buyer.Cluster)}
		if t.Spec.Buyer.Peer != "" {
			buyer = provider.Cell{Text: "The peer " + t.Spec.Buyer.Peer}
		}
		var ends provider.Cell
		if t.Status.ExpiresAt != nil {
			ends.Text = t.Status.ExpiresAt.UTC().Format(time.DateTime) + " UTC"
		}
		machines := provider.Cell{Text: strconv.Itoa(len(t.Status.Instances))}
		s.Rows = append(s.Rows, []provider.Cell{buyer, {Text: t.Spec.Offering}, machines, ends, priceCell(t.Status.Price)})
	}
	slices.SortStableFunc(s.Rows, func(a, b []provider.Cell) int { return cmp.Compare(a[0].Text, b[0].Text) })
	if len(s.Rows) == 0 {
		s.Text = "Nothing is sold. A tenant buys with a Reservation that has spec.purchase."
	}
	return s
}

func priceCell(price *v1alpha1.Price) provider.Cell {
	if price == nil {
		return provider.Cell{}
	}
	return provider.Cell{Text: fmt.Sprintf("%s %s per %s", price.Amount, price.Currency, duration.HumanDuration(price.Period.Duration))}
}
