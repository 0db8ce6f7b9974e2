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

// A change is what it takes to get from the ledger to the file.
type change struct {
	edits []edit
	// removed counts those that leave the stock, of which there are before.
	removed, before int
	// code stands for the IDs that remain. It stays the same while the change is applied, and while other fields change.
	code string
}

// An edit creates an Instance if stored is nil.
type edit struct {
	stored *v1alpha1.Instance
	spec   v1alpha1.InstanceSpec
}

func compare(stored []*v1alpha1.Instance, entries []Entry) (c change) {
	wanted := map[string]v1alpha1.InstanceSpec{}
	for _, e := range entries {
		wanted[ledger.InstanceName(e.ID)] = e.InstanceSpec
	}
	c.code = fmt.Sprintf("keep-%d-%.4x", len(wanted), sha256.Sum256([]byte(strings.Join(slices.Sorted(maps.Keys(wanted)), "\n"))))
	holdBack(stored, wanted)
	for _, i := range stored {
		spec, stays := wanted[i.Name]
		if delete(wanted, i.Name); !stays {
			spec = i.Spec
			spec.Removed = true
		}
		if !i.Spec.Removed {
			if c.before++; !stays {
				c.removed++
			}
		}
		if !equality.Semantic.DeepEqual(spec, i.Spec) {
			c.edits = append(c.edits, edit{i, spec})
		}
	}
	for _, spec := range wanted {
		c.edits = append(c.edits, edit{spec: spec})
	}
	return c
}

func (c change) removesMoreThan(percent int) bool { return c.removed*100 > c.before*percent }

// holdBack drains an entry that may be the same machine as one that has left the file and still has a holder, as after a change of its ID.
func holdBack(stored []*v1alpha1.Instance, wanted map[string]v1alpha1.InstanceSpec) {
	taken := sets.New[string]()
	for _, i := range stored {
		if _, stays := wanted[i.Name]; !stays && i.Status.Holder != nil {
			taken.Insert(marksOf(i.Spec)...)
		}
	}
	for name, spec := range wanted {
		if taken.Len() > 0 && taken.HasAny(marksOf(spec)...) {
			spec.Draining = true
			wanted[name] = spec
		}
	}
}
