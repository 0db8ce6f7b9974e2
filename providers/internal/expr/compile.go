package expr

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Compile compiles the JSON value of a field, and checks it against the type that it should have.
//
// The error joins one *Error for each mistake. The Template is returned even then, so that the caller can go on
// to find more mistakes, but it must not be evaluated.
func (s *Scope) Compile(field string, value any, want *Type) (*Template, error) {
	c := compiler{
		scope:     s,
		template:  &Template{Variables: sets.New[string](), PresenceChecks: sets.New[string](), Selections: sets.New[string]()},
		rootField: field,
	}
	c.template.root = c.compileValue(field, value, want)
	return c.template, errors.Join(c.errs...)
}

// A compiler builds one Template, and collects the mistakes in it.
type compiler struct {
	scope     *Scope
	template  *Template
	rootField string
	errs      []error
}

func (c *compiler) fail(field, format string, args ...any) {
	c.errs = append(c.errs, Errorf(field, format, args...))
}

// checkType records a mistake unless a field of type want accepts a value of type got. It reports whether it does.
func (c *compiler) checkType(field string, want *Type, got *types.Type) bool {
	if want.accepts(got) {
		return true
	}
	hint := ""
	if want == String {
		hint = "; quote it, or use string(...)"
	}
	c.fail(field, "it must be %s, and is %s%s", want, c.scope.types.fromCEL(got), hint)
	return false
}

func (c *compiler) compileValue(field string, value any, want *Type) node {
	switch value := value.(type) {
	case map[string]any:
		return c.compileObject(field, value, want)
	case []any:
		return c.compileList(field, value, want)
	case string:
		return c.compileString(field, value, want)
	case bool:
		c.checkType(field, want, types.BoolType)
	case int64:
		c.checkType(field, want, types.IntType)
	case float64:
		c.checkType(field, want, types.DoubleType)
	}
	return constantNode(value)
}

func (c *compiler) compileObject(field string, object map[string]any, want *Type) node {
	if !c.checkType(field, want, types.NewMapType(types.StringType, types.DynType)) {
		want = nil // One mistake is enough: do not also report each key as unknown.
	}

	keys := slices.Sorted(maps.Keys(object))
	values := make([]node, len(keys))
	for i, key := range keys {
		fieldType, known := want.Field(key)
		switch {
		case strings.Contains(key, "${"):
			c.fail(field, "the key %q cannot contain an expression; write the whole map as one expression", key)
		case !known:
			c.fail(field+"."+key, "there is no such field")
		}
		values[i] = c.compileValue(field+"."+key, object[key], fieldType)
	}
	return objectNode(keys, values)
}

func (c *compiler) compileList(field string, list []any, want *Type) node {
	c.checkType(field, want, types.NewListType(types.DynType))

	items := make([]node, len(list))
	for i, item := range list {
		items[i] = c.compileValue(fmt.Sprintf("%s[%d]", field, i), item, want.Items())
	}
	return listNode(items)
}

func (c *compiler) compileString(field, text string, want *Type) node {
	parts, err := split(text)
	if err != nil {
		c.fail(field, "%w", err)
		return nil
	}

	// A string that is exactly one expression keeps the type of that expression.
	if len(parts) == 1 && parts[0].isExpression {
		expression, got := c.compileExpression(field, parts[0].text)
		c.checkType(field, want, got)
		if field == c.rootField {
			c.template.Type = c.scope.types.fromCEL(got)
		}
		return expression
	}

	c.checkType(field, want, types.StringType)
	nodes := make([]node, len(parts))
	for i, p := range parts {
		nodes[i] = c.compilePart(field, p)
	}
	return concatNode(field, nodes)
}

// compilePart compiles one part of a string that has several.
func (c *compiler) compilePart(field string, p part) node {
	if !p.isExpression {
		return literalNode(field, p.text)
	}

	expression, got := c.compileExpression(field, p.text)
	isScalar := String.accepts(got) || Double.accepts(got) || Bool.accepts(got)
	if !isScalar {
		c.fail(field, "${%s} is %s, which cannot be part of a string", p.text, c.scope.types.fromCEL(got))
	}
	return expression
}

// compileExpression compiles CEL source, and also returns the type of its result.
func (c *compiler) compileExpression(field, source string) (node, *types.Type) {
	checked, err := c.parseAndCheck(source)
	if err != nil {
		c.fail(field, "in ${%.100s}: %w%s", source, err, c.shellHint(source))
		return nil, types.DynType
	}
	if err := checkJSONForm(checked.OutputType()); err != nil {
		c.fail(field, "in ${%.100s}: %w", source, err)
	}
	c.template.addFields(checked.NativeRep())

	variables := sets.New[string]()
	for _, reference := range checked.NativeRep().ReferenceMap() {
		if _, declared := c.scope.variables[reference.Name]; declared {
			variables.Insert(reference.Name)
		}
	}
	maps.Copy(c.template.Variables, variables)

	meterOperands(checked.NativeRep())
	program, err := c.scope.env.Program(checked,
		cel.CostLimit(maxExpressionCost),
		cel.CostTracking(freeMeters{}),
		cel.InterruptCheckFrequency(interruptCheckFrequency),
		cel.CustomDecorator(decorateMeters),
		cel.CustomDecorator(limitCalls),
	)
	if err != nil {
		c.fail(field, "%w", err)
	}
	return expressionNode(field, program, variables), checked.OutputType()
}

// shellVariable matches what a script or an environment file has between ${ and }, such as HOME, 1 or port:-80.
var shellVariable = regexp.MustCompile(`^[#!]?([A-Za-z_]\w*|[@*])(\[[@*]\]|[:#%/^,=+?-].*)?$|^\d+[:#%/].*$`)

// shellHint returns the end of an error message, which shows the escape if a failed expression looks like a shell variable.
func (c *compiler) shellHint(source string) string {
	match := shellVariable.FindStringSubmatch(source)
	if match == nil {
		return ""
	}
	if _, isDeclared := c.scope.variables[match[1]]; isDeclared {
		return ""
	}
	return fmt.Sprintf("; if this is a variable of the shell, write ${%.110q}", "${"+source+"}")
}

func (c *compiler) parseAndCheck(source string) (*cel.Ast, error) {
	parsed, issues := c.scope.env.Parse(source)
	if issues.Err() != nil {
		return nil, firstIssue(issues)
	}
	if c.scope.largestTypeSize(parsed.NativeRep()) > maxTypeSize {
		return nil, fmt.Errorf("%w: its lists and maps are nested so that a type has more than %d parts", ErrLimit, maxTypeSize)
	}
	sortLoops(parsed.NativeRep())
	checked, issues := c.scope.env.Check(parsed)
	if issues.Err() != nil {
		return nil, firstIssue(issues)
	}
	return checked, nil
}

func firstIssue(issues *cel.Issues) error {
	return errors.New(strings.TrimSuffix(issues.Errors()[0].Message, " (in container '')"))
}
