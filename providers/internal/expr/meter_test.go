package expr

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// evaluateWithList compiles and evaluates an expression. free is a list of 5,000 numbers, and name has 100,000 bytes.
func evaluateWithList(ctx context.Context, t testing.TB, source string) error {
	template, err := testScope(t).Compile("x", "${"+source+"}", nil)
	if err != nil {
		return err
	}
	list := make([]any, 5000)
	for i := range list {
		list[i] = int64(i)
	}
	_, err = NewEvaluator(ctx, map[string]any{"free": list, "name": strings.Repeat("a", 100_000), "count": 2}).Value(template)
	return err
}

var runaways = []string{
	"free.map(a, free).flatten().size()",
	"free.map(a, free) == free.map(a, free)",
	"[free]" + strings.Repeat(".map(a, a + a)", 20) + "[0].sort().size()",
	"[name]" + strings.Repeat(".map(a, a + a)", 20) + "[0].size()",
	"[free]" + strings.Repeat(".map(a, [a, a])", 30) + " == []",
	"[1]" + strings.Repeat(".map(a, {a: a})", 16) + ".size()",
	"free.map(a, name.upperAscii()).size()",
	"free.all(a, free.reverse().size() > 0) || true",
	"free.all(a, name.size() > 0)",
	"free.transformMap(i, a, free).size()",
	"name.replace('a', 'aaaaaaaaaaaaaaaaaaaa').split('').size()",
	"name.matches('(a?){1000}b')",
	"'%s'.format([free.map(a, free)])",
	"lists.range(500).map(a, free.slice(0, 500) + [a]).distinct().size()",
}

func TestOrdinaryWorkOnALargeListIsAllowed(t *testing.T) {
	for _, source := range []string{
		"free.map(a, a + 1).size()",
		"free.filter(a, a % 2 == 0).size()",
		"free.all(a, a < free.size() && free[a] == a)",
		"(free + free).sort()",
		"free.transformMapEntry(i, a, i < 10, {string(a): {?'k': optional.of(a)}})",
		"name.matches('^a+$') && name.split('b').size() == 1",
		"[[1, 2], [?optional.none(), 3]].flatten().sortBy(a, -a)",
	} {
		if err := evaluateWithList(t.Context(), t, source); err != nil {
			t.Errorf("%s gives %v", source, err)
		}
	}
}

func TestAContextEndsAnEvaluation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := evaluateWithList(ctx, t, "free.all(a, true)"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// FuzzEvaluationIsBounded has caps far above what the limits allow, and far below what a runaway takes.
// Its seeds run with the unit tests, and must each reach a limit.
func FuzzEvaluationIsBounded(f *testing.F) {
	const maxAllocated, maxDuration = 1 << 30, time.Minute
	for _, source := range runaways {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		ctx, cancel := context.WithTimeout(t.Context(), maxDuration)
		defer cancel()
		err := evaluateWithList(ctx, t, source)
		runtime.ReadMemStats(&after)
		// Most other inputs are no valid expression.
		if slices.Contains(runaways, source) && !errors.Is(err, ErrLimit) {
			t.Errorf("%.80s gives %v", source, err)
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > maxAllocated || ctx.Err() != nil {
			t.Errorf("%q has allocated %d MiB; its context has the error %v", source, allocated>>20, ctx.Err())
		}
	})
}
