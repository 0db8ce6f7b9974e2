package inventory

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

// A diff is the set of writes that makes the ledger match the inventory file.
type diff struct {
	writes []write
	// stockBefore is the number of instances in stock now, and removed is how many of those the file drops.
	stockBefore int
	removed     int
	// confirmationCode is what the operator enters to confirm a large removal. It depends only on the IDs in the file,
	// so it stays valid while the diff is half applied, and when other fields of the file change.
	confirmationCode string
}

// A write gives an Instance a new spec.
type write struct {
	// stored is nil if the Instance has to be created.
	stored *v1alpha1.Instance
	spec   v1alpha1.InstanceSpec
}

// computeDiff compares the stored Instances with the entries of the file.
// An Instance that is not in the file is only marked as removed. The allocator deletes it once it has no holder.
func computeDiff(stored []*v1alpha1.Instance, entries []Entry) diff {
	desired := map[string]v1alpha1.InstanceSpec{}
	for _, e := range entries {
		desired[ledger.InstanceName(e.ID)] = e.InstanceSpec
	}
	d := diff{confirmationCode: confirmationCode(desired)}
	drainPossibleDuplicates(stored, desired)

	for _, i := range stored {
		spec, inFile := desired[i.Name]
		delete(desired, i.Name)
		if !inFile {
			spec = i.Spec
			spec.Removed = true
		}

		wasInStock := !i.Spec.Removed
		if wasInStock {
			d.stockBefore++
		}
		if wasInStock && !inFile {
			d.removed++
		}
		if !equality.Semantic.DeepEqual(spec, i.Spec) {
			d.writes = append(d.writes, write{stored: i, spec: spec})
		}
	}

	// The entries that are left have no Instance yet.
	for _, spec := range desired {
		d.writes = append(d.writes, write{spec: spec})
	}
	return d
}

func confirmationCode(desired map[string]v1alpha1.InstanceSpec) string {
	names := strings.Join(slices.Sorted(maps.Keys(desired)), "\n")
	return fmt.Sprintf("keep-%d-%.4x", len(desired), sha256.Sum256([]byte(names)))
}

func (d diff) removesMoreThan(percent int) bool {
	return d.removed*100 > d.stockBefore*percent
}

// drainPossibleDuplicates marks an entry as draining if it shares an identifier with an Instance that has left the
// file and still has a holder. After a change of its ID, a machine that is sold would otherwise look new and free.
func drainPossibleDuplicates(stored []*v1alpha1.Instance, desired map[string]v1alpha1.InstanceSpec) {
	inUse := sets.New[identifier]()
	for _, i := range stored {
		_, inFile := desired[i.Name]
		if !inFile && i.Status.Holder != nil {
			inUse.Insert(identifiersOf(i.Spec)...)
		}
	}
	if inUse.Len() == 0 {
		return
	}

	for name, spec := range desired {
		if inUse.HasAny(identifiersOf(spec)...) {
			spec.Draining = true
			desired[name] = spec
		}
	}
}
