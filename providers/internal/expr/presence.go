package expr

import (
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// addFields adds the fields that a checked expression uses to PresenceChecks and Selections.
func (t *Template) addFields(checked *ast.AST) {
	keyOf := func(object ast.Expr, field string) string {
		objectType := checked.GetType(object.ID())
		if objectType.TypeName() == types.OptionalType.TypeName() {
			objectType = objectType.Parameters()[0]
		}
		name := ""
		if objectType.Kind() == types.StructKind {
			name = strings.TrimPrefix(objectType.TypeName(), "@")
		}
		return name + "." + field
	}
	addLiteral := func(object, field ast.Expr) {
		if field.Kind() == ast.LiteralKind {
			t.PresenceChecks.Insert(keyOf(object, stringOf(field.AsLiteral())))
		}
	}

	ast.PostOrderVisit(checked.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.SelectKind {
			// After one ".?", the rest of the path is optional too.
			selection := e.AsSelect()
			isOptional := checked.GetType(selection.Operand().ID()).TypeName() == types.OptionalType.TypeName()
			if selection.IsTestOnly() || isOptional {
				t.PresenceChecks.Insert(keyOf(selection.Operand(), selection.FieldName()))
			} else {
				t.Selections.Insert(keyOf(selection.Operand(), selection.FieldName()))
			}
			return
		}
		call := e.AsCall()
		switch call.FunctionName() {
		case operators.OptSelect, operators.OptIndex:
			addLiteral(call.Args()[0], call.Args()[1])
		case operators.In:
			addLiteral(call.Args()[1], call.Args()[0])
		}
	}))
}
