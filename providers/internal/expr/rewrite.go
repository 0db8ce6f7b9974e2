package expr

import (
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/parser"
)

// passThrough are the functions that pick one of their operands, or a part of it, and never look at the rest.
var passThrough = []string{
	operators.Conditional, operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.NotStrictlyFalse,
	operators.OptSelect, "or", "orValue", "hasValue", "value", "dyn", "type", "first", "last",
	"optional.of", "optional.ofNonZeroValue",
}

// meterOperands rewrites a checked expression so that each value is measured before anything works on it.
func meterOperands(checked *ast.AST) {
	r := rewriter{checked: checked, factory: ast.NewExprFactory(), lastID: ast.MaxID(checked)}
	var all []ast.Expr
	ast.PostOrderVisit(checked.Expr(), ast.NewExprVisitor(func(e ast.Expr) { all = append(all, e) }))
	for _, e := range all {
		switch e.Kind() {
		case ast.CallKind:
			r.meterCall(e)
		case ast.ListKind:
			list := e.AsList()
			e.SetKindCase(r.factory.NewList(e.ID(), r.wrapAll(list.Elements()), list.OptionalIndices()))
		case ast.MapKind:
			r.meterMap(e)
		}
	}
}

type rewriter struct {
	checked *ast.AST
	factory ast.ExprFactory
	lastID  int64
}

func (r *rewriter) meterCall(e ast.Expr) {
	call := e.AsCall()
	function := call.FunctionName()
	if slices.Contains(passThrough, function) {
		return
	}
	operands := slices.Clone(call.Args())
	if call.IsMemberFunction() {
		operands = slices.Insert(operands, 0, call.Target())
	}

	for i, operand := range operands {
		isMap := r.checked.GetType(operand.ID()).Kind() == types.MapKind
		isList := r.checked.GetType(operand.ID()).Kind() == types.ListKind
		isIndexed := i == 0 && (function == operators.Index || function == operators.OptIndex)
		switch {
		case isIndexed || isAccumulator(operand) || (function == orderedName && isList):
		case function == "size" || (function == operators.In && i == 1 && isMap):
			operands[i] = r.wrap(shallowMeterName, operand)
		default:
			operands[i] = r.wrap(meterName, operand)
		}
	}

	if call.IsMemberFunction() {
		e.SetKindCase(r.factory.NewMemberCall(e.ID(), function, operands[0], operands[1:]...))
	} else {
		e.SetKindCase(r.factory.NewCall(e.ID(), function, operands...))
	}
}

// isAccumulator is true of the result so far of a loop such as map. Each part that is added to it has been measured.
func isAccumulator(e ast.Expr) bool {
	return e.Kind() == ast.IdentKind && e.AsIdent() == parser.HiddenAccumulatorName
}

func (r *rewriter) meterMap(e ast.Expr) {
	var entries []ast.EntryExpr
	for _, entry := range e.AsMap().Entries() {
		pair := entry.AsMapEntry()
		key, value := r.wrap(meterName, pair.Key()), r.wrap(meterName, pair.Value())
		entries = append(entries, r.factory.NewMapEntry(entry.ID(), key, value, pair.IsOptional()))
	}
	e.SetKindCase(r.factory.NewMap(e.ID(), entries))
}

func (r *rewriter) wrapAll(operands []ast.Expr) []ast.Expr {
	var wrapped []ast.Expr
	for _, operand := range operands {
		wrapped = append(wrapped, r.wrap(meterName, operand))
	}
	return wrapped
}

// wrap returns a call of a meter function. A literal is not measured, because maxSourceLength limits it.
func (r *rewriter) wrap(function string, operand ast.Expr) ast.Expr {
	if operand.Kind() == ast.LiteralKind {
		return operand
	}
	r.lastID++
	return r.factory.NewCall(r.lastID, function, operand)
}
