package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
)

// verboseMessages are the beginnings of controller-runtime's info messages that are lowered to debug
// level. The first would otherwise be logged once for each tenant and watch.
var verboseMessages = []string{
	"Starting EventSource",
	"Starting Controller",
	"Starting workers",
	"Stopping and waiting",
	"Shutdown signal received",
	"All workers finished",
	"Wait completed",
}

// NewLogger returns a logger that writes to handler. While stopping returns true, errors that come
// from a cancelled context are expected, and are logged at debug level.
func NewLogger(handler slog.Handler, stopping func() bool) logr.Logger {
	return logr.New(&sink{output: &output{handler: handler, stopping: stopping}})
}

// Warn logs at slog's warning level, which logr does not have. A logger that did not come from
// NewLogger gets an info message.
func Warn(log logr.Logger, msg string, keysAndValues ...any) {
	if s, ok := log.GetSink().(*sink); ok {
		s.write(slog.LevelWarn, msg, keysAndValues)
		return
	}
	log.Info(msg, keysAndValues...)
}

// output is shared by a logger and all loggers that are derived from it.
type output struct {
	handler  slog.Handler
	stopping func() bool
}

// A sink is a logr.LogSink that formats its values only when a line is written. slog's own handlers
// format them in With, which every reconcile would pay for although few reconciles log anything.
type sink struct {
	*output
	parent *sink
	name   string
	values []any
}

func (*sink) Init(logr.RuntimeInfo) {}

func (s *sink) Enabled(verbosity int) bool {
	return s.handler.Enabled(context.Background(), slog.Level(-verbosity))
}

func (s *sink) WithValues(keysAndValues ...any) logr.LogSink {
	return &sink{output: s.output, parent: s, name: s.name, values: keysAndValues}
}

func (s *sink) WithName(name string) logr.LogSink {
	return &sink{output: s.output, parent: s, name: strings.TrimPrefix(s.name+"/"+name, "/")}
}

func (s *sink) Info(verbosity int, msg string, keysAndValues ...any) {
	level := slog.Level(-verbosity)
	for _, prefix := range verboseMessages {
		if strings.HasPrefix(msg, prefix) {
			level = min(level, slog.LevelDebug)
		}
	}
	s.write(level, msg, keysAndValues)
}

func (s *sink) Error(err error, msg string, keysAndValues ...any) {
	level := slog.LevelError
	if s.stopping() && errors.Is(err, context.Canceled) {
		level = slog.LevelDebug
	}
	if panicked, ok := errors.AsType[*async.PanicError](err); ok {
		keysAndValues = append([]any{"stack", panicked.Stack}, keysAndValues...)
	}
	if err != nil {
		keysAndValues = append([]any{"err", err.Error()}, keysAndValues...)
	}
	s.write(level, msg, keysAndValues)
}

func (s *sink) write(level slog.Level, msg string, keysAndValues []any) {
	ctx := context.Background()
	if !s.handler.Enabled(ctx, level) {
		return
	}
	record := slog.NewRecord(time.Now(), level, msg, 0)
	if s.name != "" {
		record.Add("logger", s.name)
	}
	s.addValues(&record)
	record.Add(keysAndValues...)
	_ = s.handler.Handle(ctx, withUniqueKeys(record)) // A failure to log cannot be logged.
}

// addValues adds the values of s and of its ancestors, oldest first.
func (s *sink) addValues(record *slog.Record) {
	if s.parent != nil {
		s.parent.addValues(record)
	}
	record.Add(s.values...)
}

// withUniqueKeys keeps only the last value of each key. Keys repeat when loggers are combined: for
// example, an endpoint's logger and a tenant's logger both add "export".
func withUniqueKeys(record slog.Record) slog.Record {
	var attrs []slog.Attr
	for attr := range record.Attrs {
		attrs = slices.DeleteFunc(attrs, func(earlier slog.Attr) bool { return earlier.Key == attr.Key })
		attrs = append(attrs, attr)
	}
	unique := slog.NewRecord(record.Time, record.Level, record.Message, 0)
	unique.AddAttrs(attrs...)
	return unique
}
