package expr

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/google/cel-go/common/functions"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

const (
	// maxSourceLength limits the characters of one expression.
	maxSourceLength = 10_000
	// maxExpressionCost limits the CEL cost of one expression.
	maxExpressionCost = 100_000
	// maxTotalCost limits the CEL cost of all expressions of one instance.
	maxTotalCost = 1_000_000
	// maxRenderedBytes limits the size of the values that the expressions of one instance produce.
	maxRenderedBytes = 4 << 20
	// maxValueBytes limits each value that an expression works on. maxExpressionBytes limits their sum in one
	// expression, and maxTotalBytes in all expressions of one instance.
	maxValueBytes      = maxRenderedBytes
	maxExpressionBytes = 32 << 20
	maxTotalBytes      = 128 << 20
	// interruptCheckFrequency is how many iterations of a loop pass between two looks at the context.
	interruptCheckFrequency = 100
	// maxRangeLength limits the length that lists.range and random.seededString are given.
	maxRangeLength = 10_000
	// maxQuantityLength limits the characters of a quantity.
	maxQuantityLength = 100
	// maxComparisons limits the work of a function that takes quadratic time.
	maxComparisons = 1_000_000
)

// ErrLimit is wrapped by every error that reports an exceeded limit. Waiting for more data does not fix such an error.
var ErrLimit = errors.New("limit exceeded")

// overLimit has a check for each function whose work can be far larger than its arguments.
// CEL's own cost limit does not stop these, because it charges for a call only after the call has run.
var overLimit = map[string]func(args []ref.Val) bool{
	"lists.range":         rangeTooLong,
	"replace":             replaceTooLarge,
	"join":                joinTooLarge,
	"split":               splitTooLarge,
	"matches":             matchTooSlow,
	"find":                matchTooSlow,
	"findAll":             findAllTooSlow,
	"quantity":            quantityTooLarge,
	"isQuantity":          quantityTooLarge,
	"random.seededString": rangeTooLong,
	"distinct":            setTooLarge,
	"sets.contains":       setTooLarge,
	"sets.equivalent":     setTooLarge,
	"sets.intersects":     setTooLarge,
	"indexOf":             comparesMoreThan(100 * maxComparisons),
	"lastIndexOf":         comparesMoreThan(100 * maxComparisons),
}

func rangeTooLong(args []ref.Val) bool {
	length, _ := args[0].(types.Int)
	return length > maxRangeLength
}

func replaceTooLarge(args []ref.Val) bool {
	text := stringOf(args[0])
	matches := strings.Count(text, stringOf(args[1]))
	replacement := stringOf(args[2])
	return len(text)+matches*len(replacement) > maxRenderedBytes
}

func joinTooLarge(args []ref.Val) bool {
	list, ok := args[0].(traits.Lister)
	if !ok {
		return false
	}

	// Without a separator the last argument is the list itself, for which stringOf returns "".
	separator := stringOf(args[len(args)-1])
	size := 0
	for items := list.Iterator(); items.HasNext() == types.True; {
		size += len(stringOf(items.Next())) + len(separator)
		if size > maxRenderedBytes {
			return true
		}
	}
	return false
}

func splitTooLarge(args []ref.Val) bool {
	parts := strings.Count(stringOf(args[0]), stringOf(args[1]))
	if limit, isLimited := args[len(args)-1].(types.Int); isLimited && limit >= 0 {
		parts = min(parts, int(limit))
	}
	return parts*bytesPerValue > maxValueBytes
}

// matchTooSlow goes by the compiled pattern, because a repeat such as a{1000} is much longer than its text.
func matchTooSlow(args []ref.Val) bool {
	pattern := stringOf(args[1])
	if len(pattern) > maxSourceLength {
		return true
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return false // The function reports that.
	}
	return programSize(parsed)*max(len(stringOf(args[0])), 1000) > 20*maxComparisons
}

// findAllTooSlow allows for a pattern that reads to the end of the text for each match.
func findAllTooSlow(args []ref.Val) bool {
	return len(stringOf(args[0])) > maxSourceLength || matchTooSlow(args)
}

// longExponent matches a quantity such as 1e-999999999, which takes minutes to round.
var longExponent = regexp.MustCompile(`[eE][+-]?\d{3}`)

func quantityTooLarge(args []ref.Val) bool {
	text := stringOf(args[0])
	return len(text) > maxQuantityLength || longExponent.MatchString(text)
}

// programSize estimates the instructions of a regular expression, without compiling it.
func programSize(pattern *syntax.Regexp) int {
	size := 1
	if pattern.Op == syntax.OpLiteral {
		size = len(pattern.Rune)
	}
	for _, sub := range pattern.Sub {
		size += programSize(sub)
	}
	return size * max(1, pattern.Min, pattern.Max)
}

// setTooLarge is the check for a function that compares each item of one list with all of another list.
func setTooLarge(args []ref.Val) bool {
	other := args[len(args)-1]
	comparedBytes := uint64(sizeOf(args[0])) * deepSize(other)
	return comparesMoreThan(maxComparisons)(args) || comparedBytes > maxTotalBytes
}

// comparesMoreThan returns the check for a function that compares each item of its first argument with each item
// of its second. A function with one argument compares that argument with itself.
func comparesMoreThan(limit types.Int) func([]ref.Val) bool {
	return func(args []ref.Val) bool {
		other := args[0]
		if len(args) > 1 {
			other = args[1]
		}
		return sizeOf(args[0])*sizeOf(other) > limit
	}
}

// stringOf returns the content of a CEL string, and "" for any other value.
func stringOf(value ref.Val) string {
	text, _ := value.(types.String)
	return string(text)
}

// sizeOf returns the size of a CEL string, list or map, and 0 for any other value.
func sizeOf(value ref.Val) types.Int {
	sized, ok := value.(traits.Sizer)
	if !ok {
		return 0
	}
	size, _ := sized.Size().(types.Int)
	return size
}

// limitCalls is a CEL decorator. It wraps each call of a function in overLimit in a limitedCall.
func limitCalls(step interpreter.Interpretable) (interpreter.Interpretable, error) {
	call, ok := step.(interpreter.InterpretableCall)
	if !ok || overLimit[call.Function()] == nil {
		return step, nil
	}

	env, err := baseEnv()
	if err != nil {
		return nil, err
	}
	bindings, err := env.Functions()[call.Function()].Bindings()
	for _, binding := range bindings {
		if binding.Operator == call.Function() {
			return limitedCall{InterpretableCall: call, binding: binding}, nil
		}
	}
	return nil, errors.Join(fmt.Errorf("the function %s has no implementation to limit", call.Function()), err)
}

// A limitedCall checks its arguments against overLimit before it calls the function.
// It calls the implementation itself, because the wrapped call would evaluate the arguments a second time.
type limitedCall struct {
	interpreter.InterpretableCall
	binding *functions.Overload
}

// Function returns another name than that of the wrapped call. CEL would otherwise replace a call of find or findAll
// with one that has its pattern compiled already, and no limit.
func (c limitedCall) Function() string {
	return "@limited." + c.InterpretableCall.Function()
}

// Eval implements interpreter.Interpretable.
func (c limitedCall) Eval(variables interpreter.Activation) ref.Val {
	function := c.InterpretableCall.Function()
	args := make([]ref.Val, len(c.Args()))
	for i, arg := range c.Args() {
		args[i] = arg.Eval(variables)
		if types.IsError(args[i]) {
			return args[i]
		}
	}

	if overLimit[function](args) {
		return types.WrapErr(fmt.Errorf("%w: the work of %s is too large", ErrLimit, function))
	}

	switch {
	case c.binding.OperandTrait != 0 && !args[0].Type().HasTrait(c.binding.OperandTrait):
		return types.NoSuchOverloadErr()
	case c.binding.Function != nil:
		return c.binding.Function(args...)
	case len(args) == 1:
		return c.binding.Unary(args[0])
	default:
		return c.binding.Binary(args[0], args[1])
	}
}
