package expr

import (
	"errors"
	"fmt"
	"math"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

const (
	maxSource = 10_000
	// maxCost is for one expression, and maxRunCost for all those of one instance.
	maxCost, maxRunCost = 100_000, 1_000_000
	// MaxRendered bounds the bytes that the expressions of one instance may yield.
	MaxRendered = 4 << 20
)

// ErrLimit is the cause of a failure that more data cannot mend.
var ErrLimit = errors.New("it is past a limit")

// A Run is the evaluation of one instance's templates, under one budget.
type Evaluator struct {
	Variables map[string]any
	// Lenient leaves out a field of an object that cannot be evaluated.
	Lenient    bool
	cost, size uint64
}

// Value returns what a template yields, which is nil for null and for an optional without a value.
func (r *Evaluator) Value(t *Template) (any, error) { return t.root(r) }

func (r *Evaluator) spend(field string, bytes int) error {
	if r.size += uint64(bytes) + 8; r.size > MaxRendered {
		return Errorf(field, "%w: the children have more than %d MiB", ErrLimit, MaxRendered>>20)
	}
	return nil
}

func (r *Evaluator) evaluate(field string, program cel.Program) (any, error) {
	if r.cost > maxRunCost {
		return nil, fmt.Errorf("%w: the expressions cost more than %d together", ErrLimit, maxRunCost)
	}
	value, details, err := program.Eval(r.Variables)
	if cost := details.ActualCost(); cost != nil {
		r.cost += *cost
	}
	if _, cancelled := errors.AsType[interpreter.EvalCancelledError](err); cancelled {
		return nil, fmt.Errorf("%w: it costs more than %d", ErrLimit, maxCost)
	} else if err != nil {
		return nil, err
	}
	return r.native(field, value)
}

// native returns a copy of a value as JSON has it.
func (r *Evaluator) native(field string, value ref.Val) (any, error) {
	if text, _ := value.(types.String); r.spend(field, len(text)) != nil {
		return nil, errors.Unwrap(r.spend(field, 0))
	}
	switch value := value.(type) {
	case types.Null:
		return nil, nil
	case types.String, types.Int, types.Bool:
		return value.Value(), nil
	case types.Uint:
		return r.native(field, value.ConvertToType(types.IntType))
	case types.Double:
		if !math.IsNaN(float64(value)) && !math.IsInf(float64(value), 0) {
			return value.Value(), nil
		}
	case *types.Optional:
		if !value.HasValue() {
			return nil, nil
		}
		return r.native(field, value.GetValue())
	case traits.Mapper:
		return r.nativeMap(field, value)
	case traits.Lister:
		items := []any{}
		for each := value.Iterator(); each.HasNext() == types.True; {
			item, err := r.native(field, each.Next())
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		return items, nil
	}
	return nil, fmt.Errorf("JSON cannot hold this %s", value.Type().TypeName())
}

func (r *Evaluator) nativeMap(field string, value traits.Mapper) (any, error) {
	fields := map[string]any{}
	for each := value.Iterator(); each.HasNext() == types.True; {
		key, ok := each.Next().(types.String)
		if !ok {
			return nil, errors.New("the keys of a map must be strings")
		}
		r.size += uint64(len(key))
		inner, err := r.native(field, value.Get(key))
		if err != nil {
			return nil, err
		}
		if inner != nil {
			fields[string(key)] = inner
		}
	}
	return fields, nil
}
