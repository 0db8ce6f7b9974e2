package expr

import (
	"context"
	"fmt"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
	kubernetes "k8s.io/apiserver/pkg/cel"
)

// CEL charges little for most functions, however large their arguments are. And a value can be far larger than the
// memory that it takes: a list may hold the same long list many times, until a function copies or compares it.
//
// So every value that goes into a function, an operator, a list or a map is measured first, with all that it holds.
// No value can then be larger than maxValueBytes, and the sizes together are limited too.

// These name the two functions that meterOperands inserts, and the variable through which they find the meter.
// The @ keeps a Blueprint from using them.
const (
	meterName        = "@meter"
	shallowMeterName = "@meterShallow"
	meterVariable    = "@meterState"
)

// A meter counts the bytes that the expressions of one instance work on.
type meter struct {
	ctx context.Context
	// expression counts for the current expression, and total for all so far.
	expression uint64
	total      uint64
}

// charge counts a value, or ends the evaluation. It panics as CEL's own cost limit does, because an expression
// could discard a returned error with || or &&.
func (m *meter) charge(bytes uint64) {
	m.expression += bytes
	m.total += bytes
	var message string
	switch {
	case m.ctx.Err() != nil:
		panic(interpreter.EvalCancelledError{Cause: interpreter.ContextCancelled})
	case bytes > maxValueBytes:
		message = fmt.Sprintf("a value in the expression has more than %d MiB", maxValueBytes>>20)
	case m.expression > maxExpressionBytes:
		message = fmt.Sprintf("the expression works on more than %d MiB", maxExpressionBytes>>20)
	case m.total > maxTotalBytes:
		message = fmt.Sprintf("the expressions work on more than %d MiB together", maxTotalBytes>>20)
	default:
		return
	}
	panic(interpreter.EvalCancelledError{Cause: sizeLimitExceeded, Message: message})
}

// sizeLimitExceeded is a cause of cancellation that CEL itself does not use.
const sizeLimitExceeded interpreter.CancellationCause = -1

// deepSize returns the size of a value with all that it holds. It stops counting soon after maxValueBytes.
func deepSize(value ref.Val) uint64 {
	var size uint64
	addDeepSize(value, &size)
	return size
}

func addDeepSize(value ref.Val, size *uint64) {
	*size += bytesPerValue
	switch value := value.(type) {
	case types.String:
		*size += uint64(len(value))
	case types.Bytes:
		*size += uint64(len(value))
	case kubernetes.URL:
		*size += uint64(len(value.String()))
	case *types.Optional:
		if value.HasValue() {
			addDeepSize(value.GetValue(), size)
		}
	case traits.Mapper:
		for keys := value.Iterator(); *size <= maxValueBytes && keys.HasNext() == types.True; {
			key := keys.Next()
			addDeepSize(key, size)
			addDeepSize(value.Get(key), size)
		}
	case traits.Lister:
		for items := value.Iterator(); *size <= maxValueBytes && items.HasNext() == types.True; {
			addDeepSize(items.Next(), size)
		}
	}
}

// A meteredValue is the call of one of the two meter functions. It returns its argument.
type meteredValue struct {
	interpreter.InterpretableCall
	operand   interpreter.Interpretable
	isShallow bool
}

// Eval implements interpreter.Interpretable.
func (v meteredValue) Eval(variables interpreter.Activation) ref.Val {
	value := v.operand.Eval(variables)
	state, _ := variables.ResolveName(meterVariable)
	m, _ := state.(*meter)

	_, isCollection := value.(traits.Iterable)
	if isCollection && v.isShallow {
		m.charge(bytesPerValue)
	} else {
		m.charge(deepSize(value))
	}
	return value
}

// decorateMeters is a CEL decorator, which gives the meter functions their implementation.
func decorateMeters(step interpreter.Interpretable) (interpreter.Interpretable, error) {
	call, ok := step.(interpreter.InterpretableCall)
	if !ok || (call.Function() != meterName && call.Function() != shallowMeterName) {
		return step, nil
	}
	return meteredValue{InterpretableCall: call, operand: call.Args()[0], isShallow: call.Function() == shallowMeterName}, nil
}

// freeMeters is a cost estimator with which the meter functions cost nothing.
type freeMeters struct{}

// CallCost implements interpreter.ActualCostEstimator.
func (freeMeters) CallCost(function, _ string, _ []ref.Val, _ ref.Val) *uint64 {
	if function == meterName || function == shallowMeterName {
		return new(uint64)
	}
	return nil
}
