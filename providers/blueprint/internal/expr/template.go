package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A Template is a JSON value with expressions in its strings. It is safe from any goroutine.
type Template struct {
	// Names are the variables that it uses.
	Names sets.Set[string]
	// Shape is that of its value, if it is one expression.
	Type *Type
	root node
}

// A node yields its value, and nil if that is to be left out.
type node func(*Evaluator) (any, error)

// An Error is a mistake in one field of a Blueprint, or a failure to evaluate it.
type Error struct {
	Field string
	Err   error
	// Names are the variables of an expression that has failed.
	Names sets.Set[string]
}

func (e *Error) Error() string { return e.Field + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Errorf returns an Error.
func Errorf(field, format string, args ...any) error {
	return &Error{Field: field, Err: fmt.Errorf(format, args...)}
}

// Compile checks a value against the shape that it should have, and reports each mistake under its field.
func (s *Scope) Compile(field string, value any, want *Type) (*Template, error) {
	c := compiler{Scope: s, template: &Template{Names: sets.New[string]()}, top: field}
	c.template.root = c.node(field, value, want)
	return c.template, errors.Join(c.errs...)
}

type compiler struct {
	*Scope
	template *Template
	top      string
	errs     []error
}

func (c *compiler) fail(field, format string, args ...any) {
	c.errs = append(c.errs, Errorf(field, format, args...))
}

func (c *compiler) expect(field string, want *Type, got *types.Type) {
	if !want.accepts(got) {
		hint := map[bool]string{true: "; quote it, or use string(...)"}[want == String]
		c.fail(field, "it must be %s, and is %s%s", want, c.objects.shapeOf(got), hint)
	}
}

func (c *compiler) node(field string, value any, want *Type) node {
	switch value := value.(type) {
	case map[string]any:
		return c.object(field, value, want)
	case []any:
		return c.list(field, value, want)
	case string:
		return c.text(field, value, want)
	case bool:
		c.expect(field, want, types.BoolType)
	case int64:
		c.expect(field, want, types.IntType)
	case float64:
		c.expect(field, want, types.DoubleType)
	}
	return func(*Evaluator) (any, error) { return value, nil }
}

func (c *compiler) object(field string, fields map[string]any, want *Type) node {
	if kind := types.NewMapType(types.StringType, types.DynType); !want.accepts(kind) {
		c.expect(field, want, kind)
		want = nil
	}
	keys := slices.Sorted(maps.Keys(fields))
	nodes := make([]node, len(keys))
	for i, key := range keys {
		shape, known := want.Field(key)
		if strings.Contains(key, "${") {
			c.fail(field, "the key %q cannot have an expression; make the whole map one", key)
		} else if !known {
			c.fail(field+"."+key, "there is no such field")
		}
		nodes[i] = c.node(field+"."+key, fields[key], shape)
	}
	return func(r *Evaluator) (any, error) {
		out := make(map[string]any, len(keys))
		for i, n := range nodes {
			if value, err := n(r); err != nil && !r.Lenient {
				return nil, err
			} else if err == nil && value != nil {
				out[keys[i]] = value
			}
		}
		return out, nil
	}
}

func (c *compiler) list(field string, items []any, want *Type) node {
	c.expect(field, want, types.NewListType(types.DynType))
	nodes := make([]node, len(items))
	for i, item := range items {
		nodes[i] = c.node(fmt.Sprintf("%s[%d]", field, i), item, want.Items())
	}
	return func(r *Evaluator) (any, error) {
		out := make([]any, 0, len(nodes))
		for _, n := range nodes {
			if value, err := n(r); err != nil {
				return nil, err
			} else if value != nil {
				out = append(out, value)
			}
		}
		return out, nil
	}
}

func (c *compiler) text(field, text string, want *Type) node {
	parts, err := split(text)
	if err != nil {
		c.fail(field, "%w", err)
		return nil
	}
	if len(parts) == 1 && parts[0].expression {
		n, result := c.expression(field, parts[0].text)
		if c.expect(field, want, result); field == c.top {
			c.template.Type = c.objects.shapeOf(result)
		}
		return n
	}
	c.expect(field, want, types.StringType)
	nodes := make([]node, len(parts))
	for i, p := range parts {
		if nodes[i] = func(r *Evaluator) (any, error) { return p.text, r.spend(field, len(p.text)) }; p.expression {
			var result *types.Type
			if nodes[i], result = c.expression(field, p.text); !String.accepts(result) && !Double.accepts(result) && !Bool.accepts(result) {
				c.fail(field, "${%s} is %s, which cannot be part of a text", p.text, c.objects.shapeOf(result))
			}
		}
	}
	return func(r *Evaluator) (any, error) { return join(r, field, nodes) }
}

func join(r *Evaluator, field string, nodes []node) (any, error) {
	var out strings.Builder
	for _, n := range nodes {
		value, err := n(r)
		switch value := value.(type) {
		case nil:
		case float64:
			out.WriteString(strconv.FormatFloat(value, 'f', -1, 64))
		case string, int64, bool:
			fmt.Fprint(&out, value)
		default:
			err = Errorf(field, "a list or an object cannot be part of a text")
		}
		if err != nil {
			return nil, err
		}
	}
	return out.String(), nil
}

func (c *compiler) expression(field, source string) (node, *types.Type) {
	checked, issues := c.env.Parse(source)
	if issues.Err() == nil {
		orderLoops(checked.NativeRep())
		checked, issues = c.env.Check(checked)
	}
	if issues.Err() != nil {
		c.fail(field, "in ${%.100s}: %s", source, strings.TrimSuffix(issues.Errors()[0].Message, " (in container '')"))
		return nil, types.DynType
	}
	names := sets.New[string]()
	for _, reference := range checked.NativeRep().ReferenceMap() {
		if _, declared := c.variables[reference.Name]; declared {
			names.Insert(reference.Name)
		}
	}
	maps.Copy(c.template.Names, names)
	program, err := c.env.Program(checked, cel.CostLimit(maxCost), cel.CustomDecorator(guard))
	if err != nil {
		c.fail(field, "%w", err)
	}
	return func(r *Evaluator) (any, error) {
		value, err := r.evaluate(field, program)
		if err != nil {
			return nil, &Error{field, err, names}
		}
		return value, nil
	}, checked.OutputType()
}
