package fleet

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/btree"
	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	treeDegree = 16
	// MaxMatches is the most tenants that a search looks at.
	MaxMatches = 500
	// maxSearchTerms limits the entries of a path, which its tenant may have made up.
	maxSearchTerms = 8
)

// A Row is a tenant in a list. It is replaced when the tenant changes, and never modified.
type Row struct {
	Cluster logicalcluster.Name
	// Path is the cluster ID if the path is not known.
	Path string
	// Counts are those of the list's export.
	Counts
}

// An Order says how a list is sorted. Its values appear in URLs.
type Order string

// The two orders by a number have the largest first.
const (
	ByNotReady Order = "not-ready"
	ByObjects  Order = "objects"
	ByPath     Order = "path"
)

// Orders lists all values of Order.
var Orders = []Order{ByNotReady, ByObjects, ByPath}

func (o Order) compare(a, b *Row) int {
	byPath := cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Cluster, b.Cluster))
	switch o {
	case ByNotReady:
		return cmp.Or(b.NotReady-a.NotReady, byPath)
	case ByObjects:
		return cmp.Or(b.Objects-a.Objects, byPath)
	default:
		return byPath
	}
}

type listKey struct {
	export       string
	onlyProblems bool
	order        Order
}

// A searchTerm is a tenant's cluster ID, or an end of its path, such as customers:acme or acme.
type searchTerm struct {
	text    string
	cluster logicalcluster.Name
}

// lists has a sorted tree for each combination of the filters and orders.
type lists struct {
	trees map[listKey]*btree.BTreeG[*Row]
	terms *btree.BTreeG[searchTerm]
}

func newLists() lists {
	less := func(a, b searchTerm) bool {
		return cmp.Or(cmp.Compare(a.text, b.text), cmp.Compare(a.cluster, b.cluster)) < 0
	}
	return lists{trees: map[listKey]*btree.BTreeG[*Row]{}, terms: btree.NewG(treeDegree, less)}
}

// update brings a tenant's rows in line with its counts. It has a row for each export that it binds.
func (l lists) update(t *tenant) {
	termsBefore := termsOf(t.rows[AllExports])
	for export, counts := range t.counts {
		row := &Row{Cluster: t.cluster, Path: cmp.Or(t.path, t.cluster.String()), Counts: counts}
		previous := t.rows[export]
		if previous != nil && *previous == *row {
			continue
		}
		for _, tree := range l.treesOf(export, previous) {
			tree.Delete(previous)
		}
		delete(t.rows, export)
		if counts.Bindings == 0 {
			continue
		}
		t.rows[export] = row
		for _, tree := range l.treesOf(export, row) {
			tree.ReplaceOrInsert(row)
		}
	}

	if terms := termsOf(t.rows[AllExports]); !slices.Equal(terms, termsBefore) {
		for _, term := range termsBefore {
			l.terms.Delete(term)
		}
		for _, term := range terms {
			l.terms.ReplaceOrInsert(term)
		}
	}
}

// treesOf returns the trees that a row belongs in, and none for nil.
func (l lists) treesOf(export string, row *Row) []*btree.BTreeG[*Row] {
	var trees []*btree.BTreeG[*Row]
	for _, onlyProblems := range []bool{false, true} {
		if row == nil || (onlyProblems && !row.HasProblem()) {
			continue
		}
		for _, order := range Orders {
			key := listKey{export: export, onlyProblems: onlyProblems, order: order}
			if l.trees[key] == nil {
				l.trees[key] = btree.NewG(treeDegree, func(a, b *Row) bool { return order.compare(a, b) < 0 })
			}
			trees = append(trees, l.trees[key])
		}
	}
	return trees
}

func termsOf(row *Row) []searchTerm {
	if row == nil {
		return nil
	}
	terms := []searchTerm{{text: row.Cluster.String(), cluster: row.Cluster}}
	for rest, more := strings.ToLower(row.Path), true; more && len(terms) < maxSearchTerms; _, rest, more = strings.Cut(rest, ":") {
		terms = append(terms, searchTerm{text: rest, cluster: row.Cluster})
	}
	return terms
}

func (l lists) size(export string, onlyProblems bool) int {
	if tree := l.trees[listKey{export: export, onlyProblems: onlyProblems, order: ByPath}]; tree != nil {
		return tree.Len()
	}
	return 0
}

// A Query selects one page of tenants.
type Query struct {
	// Search is the start of a cluster ID, of a path, or of any name in a path.
	Search       string
	Export       string
	OnlyProblems bool
	Order        Order
	// After is the last row of the page before, or nil.
	After *Row
	Limit int
}

// A Page is the answer to a Query.
type Page struct {
	Rows []*Row
	// Total is the number of rows on all pages.
	Total   int
	HasNext bool
	// IsCutOff is set if the search has matched more than MaxMatches tenants, and has left the others out.
	IsCutOff bool
}

// List returns a page of tenants.
func (x *Index) List(q Query) Page {
	x.mu.RLock()
	defer x.mu.RUnlock()
	var page Page
	addRow := func(row *Row) (wantsMore bool) {
		if q.After != nil && q.Order.compare(row, q.After) <= 0 {
			return true
		}
		page.HasNext = len(page.Rows) == q.Limit
		if !page.HasNext {
			page.Rows = append(page.Rows, row)
		}
		return !page.HasNext
	}

	if q.Search != "" {
		var matches []*Row
		matches, page.IsCutOff = x.search(q)
		page.Total = len(matches)
		for _, row := range matches {
			if !addRow(row) {
				break
			}
		}
		return page
	}
	tree := x.lists.trees[listKey{export: q.Export, onlyProblems: q.OnlyProblems, order: q.Order}]
	if tree == nil {
		return page
	}
	page.Total = tree.Len()
	if q.After == nil {
		tree.Ascend(addRow)
	} else {
		tree.AscendGreaterOrEqual(q.After, addRow)
	}
	return page
}

// search returns the matching rows in the query's order.
func (x *Index) search(q Query) (matches []*Row, isCutOff bool) {
	prefix := strings.ToLower(q.Search)
	found := sets.New[logicalcluster.Name]()
	x.lists.terms.AscendGreaterOrEqual(searchTerm{text: prefix}, func(term searchTerm) bool {
		if !strings.HasPrefix(term.text, prefix) {
			return false
		}
		isCutOff = found.Len() == MaxMatches
		if !isCutOff {
			found.Insert(term.cluster)
		}
		return !isCutOff
	})
	for cluster := range found {
		if row := x.tenants[cluster].rows[q.Export]; row != nil && (row.HasProblem() || !q.OnlyProblems) {
			matches = append(matches, row)
		}
	}
	slices.SortFunc(matches, q.Order.compare)
	return matches, isCutOff
}
