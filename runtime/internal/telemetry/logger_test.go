package telemetry

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/go-logr/logr"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
)

func TestLogger(t *testing.T) {
	for reason, c := range map[string]struct {
		stopping bool
		log      func(logr.Logger)
		want     string
	}{
		"the last value of a key wins": {
			log: func(l logr.Logger) {
				l.WithValues("export", "a", "name", "old").WithValues("export", "a").Info("Hello", "name", "new")
			},
			want: "level=INFO msg=Hello export=a name=new",
		},
		"names are joined": {
			log:  func(l logr.Logger) { l.WithName("a").WithName("b").Info("Hello") },
			want: "level=INFO msg=Hello logger=a/b",
		},
		"a warning has its own level": {
			log:  func(l logr.Logger) { Warn(l, "Careful") },
			want: "level=WARN msg=Careful",
		},
		"controller-runtime's message for each tenant is hidden": {
			log: func(l logr.Logger) { l.Info("Starting EventSource") },
		},
		"a cancellation is an error while running": {
			log:  func(l logr.Logger) { l.Error(context.Canceled, "Failed") },
			want: `level=ERROR msg=Failed err="context canceled"`,
		},
		"a cancellation is hidden while stopping": {
			stopping: true,
			log:      func(l logr.Logger) { l.Error(context.Canceled, "Failed") },
		},
		"a panic has its stack": {
			log:  func(l logr.Logger) { l.Error(&async.PanicError{Cause: "boom", Stack: "here"}, "Failed") },
			want: `level=ERROR msg=Failed err="panic: boom" stack=here`,
		},
		"a server's warning is logged once": {
			log: func(l logr.Logger) {
				warnings := NewWarningHandler(l)
				warnings.HandleWarningHeaderWithContext(context.Background(), 299, "", "old")
				warnings.HandleWarningHeaderWithContext(context.Background(), 299, "", "old")
			},
			want: `level=WARN msg="The server warns" warning=old`,
		},
	} {
		t.Run(reason, func(t *testing.T) {
			var out strings.Builder
			c.log(NewLogger(slog.NewTextHandler(&out, nil), func() bool { return c.stopping }))
			_, afterTime, _ := strings.Cut(strings.TrimSpace(out.String()), " ")
			if afterTime != c.want {
				t.Errorf("got %q, want %q", afterTime, c.want)
			}
		})
	}
}
