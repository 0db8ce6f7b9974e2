package expr

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A Template is a compiled JSON value with expressions in its strings. It is safe for concurrent use.
type Template struct {
	// Variables are the names of the variables that its expressions use.
	Variables sets.Set[string]
	// Type is the type of its value. It is known only if the whole template is one expression.
	Type *Type
	// PresenceChecks are the fields whose presence an expression asks for, with has() or with ".?". Each is the name of an
	// Object type, a dot and the field. The name is empty if the object's type is not known.
	PresenceChecks sets.Set[string]
	// Selections are the fields that an expression reads and fails without, in the same form.
	Selections sets.Set[string]

	root node
}

// An Error is a mistake in one field of a Blueprint or a SyncedResource, or a failure to evaluate that field.
type Error struct {
	// Field is the path of the field, such as spec.resources[0].template.data.text.
	Field string
	Err   error
	// Variables are those that the failed expression uses. They are set only for a failed evaluation.
	Variables sets.Set[string]
}

func (e *Error) Error() string {
	if e.Field == "" {
		return e.Err.Error()
	}
	return e.Field + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// IsMissingField reports whether an evaluation has failed on a field or an item that is not there.
func (e *Error) IsMissingField() bool {
	// CEL has no typed errors for these two cases.
	message := e.Err.Error()
	return strings.HasPrefix(message, "no such key") || strings.HasPrefix(message, "index out of")
}

// Errorf returns an *Error for a field.
func Errorf(field, format string, args ...any) error {
	return &Error{Field: field, Err: fmt.Errorf(format, args...)}
}

// A node evaluates one part of a Template. A nil result is left out of the enclosing object or list.
type node func(*Evaluator) (any, error)

// constantNode evaluates to a bool, a number or null.
func constantNode(value any) node {
	return func(*Evaluator) (any, error) { return value, nil }
}

// literalNode evaluates to text without expressions, which counts towards the size limit too.
func literalNode(field, text string) node {
	return func(e *Evaluator) (any, error) {
		if err := e.addSize(len(text)); err != nil {
			return nil, &Error{Field: field, Err: err}
		}
		return text, nil
	}
}

// expressionNode evaluates one CEL expression.
func expressionNode(field string, program cel.Program, variables sets.Set[string]) node {
	return func(e *Evaluator) (any, error) {
		value, err := e.evaluate(program)
		if err != nil {
			return nil, &Error{Field: field, Err: err, Variables: variables}
		}
		return value, nil
	}
}

// objectNode evaluates to an object in which keys[i] has the value of values[i].
func objectNode(keys []string, values []node) node {
	return func(e *Evaluator) (any, error) {
		object := make(map[string]any, len(keys))
		for i, key := range keys {
			value, err := values[i](e)
			if err != nil && e.OnFailedField != nil {
				e.OnFailedField(err)
				continue
			}
			if err != nil {
				return nil, err
			}
			if value != nil {
				object[key] = value
			}
		}
		return object, nil
	}
}

// listNode evaluates to a list.
func listNode(items []node) node {
	return func(e *Evaluator) (any, error) {
		list := make([]any, 0, len(items))
		for _, item := range items {
			value, err := item(e)
			if err != nil {
				return nil, err
			}
			if value != nil {
				list = append(list, value)
			}
		}
		return list, nil
	}
}

// concatNode evaluates to the string that results from joining its parts.
func concatNode(field string, parts []node) node {
	return func(e *Evaluator) (any, error) {
		var text strings.Builder
		for _, part := range parts {
			value, err := part(e)
			if err != nil {
				return nil, err
			}
			if value == nil {
				continue
			}

			switch value := value.(type) {
			case float64:
				text.WriteString(strconv.FormatFloat(value, 'f', -1, 64))
			case string, int64, bool:
				fmt.Fprint(&text, value)
			default:
				return nil, Errorf(field, "a list or an object cannot be part of a string")
			}
		}
		return text.String(), nil
	}
}
