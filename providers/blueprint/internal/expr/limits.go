package expr

import (
	"errors"
	"fmt"
	"strings"

	"github.com/google/cel-go/common/functions"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

const maxRange, maxPairs = 10_000, 1_000_000

// excessive says, for each function whose work can be far more than the size of its arguments, whether a call is too much.
// CEL charges for a call only after it has run.
var overLimit = map[string]func(args []ref.Val) bool{
	"lists.range": func(args []ref.Val) bool {
		n, _ := args[0].(types.Int)
		return n > maxRange
	},
	"replace": func(args []ref.Val) bool {
		text, old, with := textOf(args[0]), textOf(args[1]), textOf(args[2])
		return len(text)+strings.Count(text, old)*len(with) > MaxRendered
	},
	"join": func(args []ref.Val) bool {
		list, ok := args[0].(traits.Lister)
		size, separator := 0, len(textOf(args[len(args)-1]))
		if !ok {
			return false
		}
		for each := list.Iterator(); each.HasNext() == types.True && size <= MaxRendered; {
			size += len(textOf(each.Next())) + separator
		}
		return size > MaxRendered
	},
	"distinct": pairs(maxPairs), "sets.contains": pairs(maxPairs), "sets.equivalent": pairs(maxPairs), "sets.intersects": pairs(maxPairs),
	"indexOf": pairs(100 * maxPairs), "lastIndexOf": pairs(100 * maxPairs),
}

func textOf(value ref.Val) string {
	text, _ := value.(types.String)
	return string(text)
}

// pairs is for a function that compares each item of its first argument with each of its second, or with each of its own.
func pairs(limit types.Int) func([]ref.Val) bool {
	size := func(value ref.Val) (n types.Int) {
		if sized, ok := value.(traits.Sizer); ok {
			n, _ = sized.Size().(types.Int)
		}
		return n
	}
	return func(args []ref.Val) bool { return size(args[0])*size(args[min(1, len(args)-1)]) > limit }
}

func guard(step interpreter.Interpretable) (interpreter.Interpretable, error) {
	call, ok := step.(interpreter.InterpretableCall)
	if !ok || overLimit[call.Function()] == nil {
		return step, nil
	}
	env, err := library()
	if err != nil {
		return nil, err
	}
	bindings, err := env.Functions()[call.Function()].Bindings()
	for _, binding := range bindings {
		if binding.Operator == call.Function() {
			return guarded{call, binding}, nil
		}
	}
	return nil, errors.Join(fmt.Errorf("the function %s cannot be guarded", call.Function()), err)
}

// A guarded call evaluates its arguments once, and calls the function itself.
type guarded struct {
	interpreter.InterpretableCall
	binding *functions.Overload
}

func (g guarded) Eval(variables interpreter.Activation) ref.Val {
	args := make([]ref.Val, len(g.Args()))
	for i, arg := range g.Args() {
		if args[i] = arg.Eval(variables); types.IsError(args[i]) {
			return args[i]
		}
	}
	switch {
	case overLimit[g.Function()](args):
		return types.WrapErr(fmt.Errorf("%w: the work of %s is too large", ErrLimit, g.Function()))
	case g.binding.Function != nil:
		return g.binding.Function(args...)
	case len(args) == 1:
		return g.binding.Unary(args[0])
	}
	return g.binding.Binary(args[0], args[1])
}
