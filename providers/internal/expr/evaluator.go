package expr

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
	"github.com/kubernetes-sigs/kro/pkg/cel/sentinels"
)

// bytesPerValue is added to the size of every value, so that a huge list of numbers or empty strings counts too.
const bytesPerValue = 8

// An Evaluator evaluates the Templates of one instance. They share its limits of cost and size.
type Evaluator struct {
	// Variables has the value of each variable.
	Variables map[string]any
	// OnFailedField, if set, gets the error of each field that cannot be evaluated. The field is then left out.
	OnFailedField func(error)

	cost  uint64
	size  uint64
	meter meter
}

// NewEvaluator returns an Evaluator whose evaluations fail once ctx has ended. It adds an entry to variables.
func NewEvaluator(ctx context.Context, variables map[string]any) *Evaluator {
	e := &Evaluator{Variables: variables, meter: meter{ctx: ctx}}
	variables[meterVariable] = &e.meter
	return e
}

// Value evaluates a Template. The result is nil for null and for an optional without a value.
func (e *Evaluator) Value(t *Template) (any, error) {
	return t.root(e)
}

// addSize counts one value towards maxRenderedBytes.
func (e *Evaluator) addSize(bytes int) error {
	e.size += uint64(bytes) + bytesPerValue
	if e.size > maxRenderedBytes {
		return fmt.Errorf("%w: the children have more than %d MiB", ErrLimit, maxRenderedBytes>>20)
	}
	return nil
}

// evaluate runs one expression, and returns its result as a JSON value.
func (e *Evaluator) evaluate(program cel.Program) (any, error) {
	if e.cost > maxTotalCost {
		return nil, fmt.Errorf("%w: the expressions cost more than %d together", ErrLimit, maxTotalCost)
	}

	e.meter.expression = 0
	value, details, err := program.ContextEval(e.meter.ctx, e.Variables)
	if cost := details.ActualCost(); cost != nil {
		e.cost += *cost
	}
	if err := e.meter.ctx.Err(); err != nil {
		return nil, err
	}
	if cancelled, ok := errors.AsType[interpreter.EvalCancelledError](err); ok {
		if cancelled.Cause == sizeLimitExceeded {
			return nil, fmt.Errorf("%w: %s", ErrLimit, cancelled.Message)
		}
		return nil, fmt.Errorf("%w: the expression costs more than %d", ErrLimit, maxExpressionCost)
	}
	if err != nil {
		return nil, err
	}
	return e.toJSON(value)
}

// toJSON copies a CEL value into the Go types that an unstructured object holds.
func (e *Evaluator) toJSON(value ref.Val) (any, error) {
	if text, ok := textOf(value); ok {
		value = types.String(text)
	}
	if err := e.addSize(len(stringOf(value))); err != nil {
		return nil, err
	}

	switch value := value.(type) {
	case types.Null:
		return nil, nil
	case types.String, types.Int, types.Bool:
		return value.Value(), nil
	case types.Uint:
		return e.toJSON(value.ConvertToType(types.IntType))
	case types.Double:
		if isFinite(float64(value)) {
			return value.Value(), nil
		}
	case *types.Optional:
		if !value.HasValue() {
			return nil, nil
		}
		return e.toJSON(value.GetValue())
	case traits.Mapper:
		return e.mapToJSON(value)
	case traits.Lister:
		return e.listToJSON(value)
	}
	if sentinels.IsOmit(value.Value()) {
		return nil, nil
	}
	return nil, fmt.Errorf("JSON cannot hold this %s", value.Type().TypeName())
}

func isFinite(number float64) bool {
	return !math.IsNaN(number) && !math.IsInf(number, 0)
}

func (e *Evaluator) listToJSON(list traits.Lister) (any, error) {
	result := []any{}
	for items := list.Iterator(); items.HasNext() == types.True; {
		item, err := e.toJSON(items.Next())
		if err != nil {
			return nil, err
		}
		if item != nil {
			result = append(result, item)
		}
	}
	return result, nil
}

func (e *Evaluator) mapToJSON(m traits.Mapper) (any, error) {
	result := map[string]any{}
	for keys := m.Iterator(); keys.HasNext() == types.True; {
		key, ok := keys.Next().(types.String)
		if !ok {
			return nil, errors.New("the keys of a map must be strings")
		}
		e.size += uint64(len(key))

		value, err := e.toJSON(m.Get(key))
		if err != nil {
			return nil, err
		}
		if value != nil {
			result[string(key)] = value
		}
	}
	return result, nil
}
