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

// CEL walks a map in any order. A child that differed from render to render would be written, and its Pods replaced, without end.
const orderedName = "@ordered"

var orderedFunction = cel.Function(orderedName, cel.Overload("ordered", []*cel.Type{cel.TypeParamType("T")}, cel.TypeParamType("T"),
	cel.UnaryBinding(func(value ref.Val) ref.Val {
		if m, ok := value.(traits.Mapper); ok {
			return orderedMap{m}
		}
		return value
	})))

type orderedMap struct{ traits.Mapper }

func (m orderedMap) Iterator() traits.Iterator {
	var keys []ref.Val
	for each := m.Mapper.Iterator(); each.HasNext() == types.True; {
		keys = append(keys, each.Next())
	}
	slices.SortFunc(keys, func(a, b ref.Val) int {
		return cmp.Compare(textOf(a.ConvertToType(types.StringType)), textOf(b.ConvertToType(types.StringType)))
	})
	return types.NewRefValList(types.DefaultTypeAdapter, keys).Iterator()
}

// orderLoops makes each loop of a parsed expression go by its keys.
func orderLoops(parsed *ast.AST) {
	factory, id := ast.NewExprFactory(), ast.MaxID(parsed)
	ast.PostOrderVisit(parsed.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.ComprehensionKind {
			id++
			over, inner := e.AsComprehension().IterRange(), factory.NewUnspecifiedExpr(id)
			inner.SetKindCase(over)
			over.SetKindCase(factory.NewCall(over.ID(), orderedName, inner))
		}
	}))
}
