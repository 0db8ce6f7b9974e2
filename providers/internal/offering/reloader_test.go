package offering

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
)

func TestReadinessAndTheLogFollowTheLastLoad(t *testing.T) {
	lines := 0
	ctx := logr.NewContext(t.Context(), funcr.New(func(_, _ string) { lines++ }, funcr.Options{}))
	r := &Reloader{Kind: "Blueprint"}
	if got := fmt.Sprint(r.ready(ctx)); got != "the Blueprints are not loaded yet" {
		t.Errorf("before the first load, the readiness is %s", got)
	}

	broken := errors.New("broken")
	for i, step := range []struct {
		result    error
		wantLines int
	}{{broken, 1}, {broken, 1}, {nil, 1}, {broken, 2}} {
		r.Load = func(context.Context) error { return step.result }
		r.load(ctx)
		if err := r.ready(ctx); !errors.Is(err, step.result) || lines != step.wantLines {
			t.Errorf("after load %d, the readiness is %v and the log has %d lines, want %+v", i, err, lines, step)
		}
	}
}
