package compat

import (
	"fmt"
	"maps"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/parser"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
)

// This file proves that no stored object can fail a new CEL rule. It evaluates the rule on what the old schema
// says about all objects: which fields they cannot have, and which values an enum allows. Where the result
// depends on whether an optional field is set, it tries both. Whatever it does not understand is unknown, so
// it can miss a proof but never gives a wrong one.

// maxAssumptions bounds the number of optional fields that one proof tries both ways.
const maxAssumptions = 10

// A truth is what is known about the result of a condition.
type truth int

const (
	// unknown means that the condition may be true, be false, or fail with an error.
	unknown truth = iota
	alwaysTrue
	alwaysFalse
)

func truthOf(b bool) truth {
	if b {
		return alwaysTrue
	}
	return alwaysFalse
}

func not(t truth) truth {
	if t == unknown {
		return unknown
	}
	return truthOf(t == alwaysFalse)
}

// or follows CEL, in which a true operand on either side overrides an error in the other.
func or(a, b truth) truth {
	if a == alwaysTrue || b == alwaysTrue {
		return alwaysTrue
	}
	return agreement(a, b)
}

func and(a, b truth) truth { return not(or(not(a), not(b))) }

// agreement returns the result of two cases, if it is the same in both.
func agreement(a, b truth) truth {
	if a != b {
		return unknown
	}
	return a
}

// alwaysHolds reports whether every value of the schema from provably passes a rule of the schema to, in an
// update that leaves the value as it is. A rule such as "self == oldSelf" limits only changes, and so holds.
func alwaysHolds(rule apiextensionsv1.ValidationRule, at Path, from, to *schema) bool {
	// Without macros, has and all stay plain calls.
	p, err := parser.NewParser(parser.EnableOptionalSyntax(true))
	if err != nil {
		return false
	}
	parsed, errs := p.Parse(common.NewTextSource(rule.Rule))
	if len(errs.GetErrors()) > 0 {
		return false
	}

	self := operand{name: "self", at: at, from: from, to: to, isSet: alwaysTrue}
	variables := map[string]operand{"self": self}
	if !ptr.Deref(rule.OptionalOldSelf, false) {
		variables["oldSelf"] = self
	}
	return proof{variables: variables, assumed: map[string]bool{}}.decide(parsed.Expr()) == alwaysTrue
}

// A proof is one case in the evaluation of a rule.
type proof struct {
	variables map[string]operand
	// assumed says, by an operand's name, whether an optional field is set in this case.
	assumed map[string]bool
	// undecided is the name of the first optional field that the evaluation has met, and that assumed lacks.
	undecided string
}

// decide evaluates a condition for all cases of the optional fields that it depends on.
func (p proof) decide(condition ast.Expr) truth {
	p.undecided = ""
	result := p.evaluate(condition)
	if result != unknown || p.undecided == "" || len(p.assumed) >= maxAssumptions {
		return result
	}
	ifSet := p.assuming(p.undecided, true).decide(condition)
	if ifSet == unknown {
		return unknown
	}
	return agreement(ifSet, p.assuming(p.undecided, false).decide(condition))
}

func (p proof) assuming(field string, isSet bool) proof {
	p.assumed = maps.Clone(p.assumed)
	p.assumed[field] = isSet
	return p
}

func (p *proof) evaluate(condition ast.Expr) truth {
	if condition.Kind() == ast.LiteralKind {
		value, isBool := condition.AsLiteral().(types.Bool)
		if isBool {
			return truthOf(bool(value))
		}
	}
	if condition.Kind() != ast.CallKind {
		return unknown
	}

	call := condition.AsCall()
	args := call.Args()
	switch call.FunctionName() {
	case operators.LogicalNot:
		return not(p.evaluate(args[0]))
	case operators.LogicalOr:
		return or(p.evaluate(args[0]), p.evaluate(args[1]))
	case operators.LogicalAnd:
		return and(p.evaluate(args[0]), p.evaluate(args[1]))
	case operators.Conditional:
		return p.evaluateConditional(args[0], args[1], args[2])
	case operators.Equals:
		return p.evaluateEquals(args[0], args[1])
	case operators.NotEquals:
		return not(p.evaluateEquals(args[0], args[1]))
	case operators.LessEquals, operators.GreaterEquals:
		return p.evaluateSameValue(args[0], args[1])
	case operators.Has:
		if len(args) != 1 {
			return unknown
		}
		return p.resolve(args[0]).isSet
	case operators.All:
		return p.evaluateForItems(call, alwaysTrue)
	case operators.Exists:
		return p.evaluateForItems(call, alwaysFalse)
	default:
		return unknown
	}
}

func (p *proof) evaluateConditional(condition, then, otherwise ast.Expr) truth {
	switch p.evaluate(condition) {
	case alwaysTrue:
		return p.evaluate(then)
	case alwaysFalse:
		return p.evaluate(otherwise)
	default:
		return unknown
	}
}

func (p *proof) evaluateEquals(left, right ast.Expr) truth {
	if left.Kind() == ast.LiteralKind {
		left, right = right, left
	}
	if right.Kind() == ast.LiteralKind {
		text, isText := right.AsLiteral().(types.String)
		if isText && p.resolve(left).cannotBe(string(text)) {
			return alwaysFalse
		}
	}

	a, b := p.evaluate(left), p.evaluate(right)
	if a != unknown && b != unknown {
		return truthOf(a == b)
	}
	return p.evaluateSameValue(left, right)
}

// evaluateSameValue is alwaysTrue if both sides read the same field, and that field is set.
func (p *proof) evaluateSameValue(left, right ast.Expr) truth {
	a, b := p.resolve(left), p.resolve(right)
	if a.isSet == alwaysTrue && b.isSet == alwaysTrue && a.name == b.name {
		return alwaysTrue
	}
	return unknown
}

// evaluateForItems evaluates list.all(item, condition) or list.exists(item, condition). The list may be
// empty, so the only result that can be certain is that of an empty list.
func (p *proof) evaluateForItems(call ast.CallExpr, ifEmpty truth) truth {
	args := call.Args()
	if !call.IsMemberFunction() || len(args) != 2 || args[0].Kind() != ast.IdentKind {
		return unknown
	}
	// The ID tells the items of two loops over one list apart.
	item, isList := p.resolve(call.Target()).item(fmt.Sprint("item ", args[0].ID()))
	if !isList {
		return unknown
	}

	inLoop := proof{variables: maps.Clone(p.variables), assumed: p.assumed}
	inLoop.variables[args[0].AsIdent()] = item
	return agreement(inLoop.decide(args[1]), ifEmpty)
}

// resolve returns what a variable or a chain of field selections refers to. For any other expression, it
// returns the zero operand, of which nothing is known.
func (p *proof) resolve(expr ast.Expr) operand {
	if expr.Kind() == ast.IdentKind {
		return p.variables[expr.AsIdent()]
	}
	if expr.Kind() != ast.SelectKind {
		return operand{}
	}

	selection := expr.AsSelect()
	field, isKnown := p.resolve(selection.Operand()).field(selection.FieldName())
	if !isKnown || field.isSet != unknown {
		return field
	}
	if isSet, ok := p.assumed[field.name]; ok {
		field.isSet = truthOf(isSet)
	} else if p.undecided == "" {
		p.undecided = field.name
	}
	return field
}
