package expr

import (
	"maps"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
)

// maxTypeSize limits the parts of a type, of which map(string, list(int)) has four. Each map(a, {a: a}) doubles
// the size of a type, and CEL's type checker has neither a limit nor a way to be cancelled.
const maxTypeSize = 256

// A typeSizer estimates, before the type check, how large the types in an expression can get.
type typeSizer struct {
	// variables has the size of each variable's type.
	variables map[string]int
	largest   *int
}

// largestTypeSize returns an estimate that is too high rather than too low. It stops counting soon after maxTypeSize.
func (s *Scope) largestTypeSize(parsed *ast.AST) int {
	sizer := typeSizer{variables: map[string]int{}, largest: new(int)}
	for name, t := range s.variables {
		sizer.variables[name] = sizeOfType(t.celType())
	}
	sizer.sizeOf(parsed.Expr())
	return *sizer.largest
}

func sizeOfType(t *types.Type) int {
	size := 1
	for _, parameter := range t.Parameters() {
		size += sizeOfType(parameter)
	}
	return size
}

func (s typeSizer) sizeOf(e ast.Expr) int {
	size := 1
	switch e.Kind() {
	case ast.IdentKind:
		size = max(1, s.variables[e.AsIdent()])
	case ast.SelectKind:
		size = s.sizeOf(e.AsSelect().Operand())
	case ast.ListKind:
		size = 1 + s.largestOf(e.AsList().Elements())
	case ast.MapKind:
		var keys, values []ast.Expr
		for _, entry := range e.AsMap().Entries() {
			keys = append(keys, entry.AsMapEntry().Key())
			values = append(values, entry.AsMapEntry().Value())
		}
		size = 1 + s.largestOf(keys) + s.largestOf(values)
	case ast.StructKind:
		for _, field := range e.AsStruct().Fields() {
			s.sizeOf(field.AsStructField().Value())
		}
	case ast.CallKind:
		size = s.sizeOfCall(e.AsCall())
	case ast.ComprehensionKind:
		size = s.sizeOfLoop(e.AsComprehension())
	}
	size = min(size, maxTypeSize+1)
	*s.largest = max(*s.largest, size)
	return size
}

func (s typeSizer) largestOf(all []ast.Expr) int {
	largest := 1
	for _, e := range all {
		largest = max(largest, s.sizeOf(e))
	}
	return largest
}

func (s typeSizer) sizeOfCall(call ast.CallExpr) int {
	args := call.Args()
	if isInsertOfPair := call.FunctionName() == "cel.@mapInsert" && len(args) == 3; isInsertOfPair {
		return 1 + s.sizeOf(args[1]) + s.sizeOf(args[2])
	}
	size := s.largestOf(args)
	if call.IsMemberFunction() {
		size = max(size, s.sizeOf(call.Target()))
	}
	return size
}

func (s typeSizer) sizeOfLoop(loop ast.ComprehensionExpr) int {
	itemSize := max(1, s.sizeOf(loop.IterRange())-1)
	inner := typeSizer{variables: maps.Clone(s.variables), largest: s.largest}
	inner.variables[loop.IterVar()] = itemSize
	inner.variables[loop.IterVar2()] = itemSize
	inner.variables[loop.AccuVar()] = s.sizeOf(loop.AccuInit())

	inner.sizeOf(loop.LoopCondition())
	inner.variables[loop.AccuVar()] = max(inner.variables[loop.AccuVar()], inner.sizeOf(loop.LoopStep()))
	return inner.sizeOf(loop.Result())
}
