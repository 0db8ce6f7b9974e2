package fleet

import (
	"cmp"

	"github.com/google/btree"
)

// A Reason is one for which objects are not ready.
type Reason struct {
	Name    string
	Objects int
}

// reasons keeps them sorted, because tenants can make up any number of them.
type reasons struct {
	byName map[string]int
	sorted *btree.BTreeG[Reason]
}

func newReasons() reasons {
	commonestFirst := func(a, b Reason) bool { return cmp.Or(b.Objects-a.Objects, cmp.Compare(a.Name, b.Name)) < 0 }
	return reasons{byName: map[string]int{}, sorted: btree.NewG(treeDegree, commonestFirst)}
}

func (r reasons) add(name string, change int) {
	r.sorted.Delete(Reason{Name: name, Objects: r.byName[name]})
	r.byName[name] += change
	if r.byName[name] == 0 {
		delete(r.byName, name)
		return
	}
	r.sorted.ReplaceOrInsert(Reason{Name: name, Objects: r.byName[name]})
}

// CommonestReasons returns up to limit reasons.
func (x *Index) CommonestReasons(limit int) []Reason {
	x.mu.RLock()
	defer x.mu.RUnlock()
	var commonest []Reason
	x.reasons.sorted.Ascend(func(r Reason) bool {
		commonest = append(commonest, r)
		return len(commonest) < limit
	})
	return commonest
}
