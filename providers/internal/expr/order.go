package expr

import (
	"cmp"
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// orderedName names the function that sortLoops inserts. The @ keeps a Blueprint from calling it.
const orderedName = "@ordered"

// orderedFunction wraps a map in an orderedMap, and returns any other value as it is.
var orderedFunction = cel.Function(orderedName, cel.Overload(
	"ordered",
	[]*cel.Type{cel.TypeParamType("T")},
	cel.TypeParamType("T"),
	cel.UnaryBinding(ordered),
))

func ordered(value ref.Val) ref.Val {
	if m, ok := value.(traits.Mapper); ok {
		return orderedMap{Mapper: m}
	}
	return value
}

// An orderedMap is a CEL map that iterates over its keys in sorted order.
type orderedMap struct{ traits.Mapper }

// Iterator implements traits.Iterable.
func (m orderedMap) Iterator() traits.Iterator {
	var keys []ref.Val
	for unsorted := m.Mapper.Iterator(); unsorted.HasNext() == types.True; {
		keys = append(keys, unsorted.Next())
	}
	slices.SortFunc(keys, func(a, b ref.Val) int {
		return cmp.Compare(stringOf(a.ConvertToType(types.StringType)), stringOf(b.ConvertToType(types.StringType)))
	})
	return types.NewRefValList(types.DefaultTypeAdapter, keys).Iterator()
}

// sortLoops rewrites a parsed expression so that each loop over a map visits the keys in sorted order.
//
// CEL iterates over a map in random order. A child that was built from such a loop would differ on every reconcile,
// so it would be written again, and its Pods replaced, for ever.
func sortLoops(parsed *ast.AST) {
	factory := ast.NewExprFactory()
	lastID := ast.MaxID(parsed)
	ast.PostOrderVisit(parsed.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.ComprehensionKind {
			return
		}

		// Replace the range of the loop, in place, with @ordered(range).
		lastID++
		iterRange := e.AsComprehension().IterRange()
		argument := factory.NewUnspecifiedExpr(lastID)
		argument.SetKindCase(iterRange)
		iterRange.SetKindCase(factory.NewCall(iterRange.ID(), orderedName, argument))
	}))
}
