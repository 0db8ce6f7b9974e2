// Package telemetry leads the logr calls of Bindery and its upstream libraries into one slog.Handler.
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

// chatter starts the info messages of controller-runtime that are logged at
// debug level here. The first comes once per tenant and watch.
var verboseMessages = []string{
	"Starting EventSource", "Starting Controller", "Starting workers",
	"Stopping and waiting", "Shutdown signal received", "All workers finished", "Wait completed",
}

// New returns a logger that writes to handler. While stopping reports true,
// errors that come from a cancelled context are logged at debug level.
func NewLogger(handler slog.Handler, stopping func() bool) logr.Logger {
	return logr.New(&sink{output: &output{handler, stopping}})
}

// Warn logs at slog's warning level, which logr lacks.
func Warn(log logr.Logger, msg string, keysAndValues ...any) {
	if s, ok := log.GetSink().(*sink); ok {
		s.write(slog.LevelWarn, msg, keysAndValues)
		return
	}
	log.Info(msg, keysAndValues...)
}

type output struct {
	handler  slog.Handler
	stopping func() bool
}

// A sink formats its values only when a line is written. slog's own handlers
// do so in With, which every reconcile would pay for although few log anything.
type sink struct {
	*output
	parent *sink
	name   string
	values []any
}

func (*sink) Init(logr.RuntimeInfo) {}

func (s *sink) Enabled(v int) bool { return s.handler.Enabled(context.Background(), slog.Level(-v)) }

func (s *sink) WithValues(keysAndValues ...any) logr.LogSink {
	return &sink{output: s.output, parent: s, name: s.name, values: keysAndValues}
}

func (s *sink) WithName(name string) logr.LogSink {
	return &sink{output: s.output, parent: s, name: strings.TrimPrefix(s.name+"/"+name, "/")}
}

func (s *sink) Info(v int, msg string, keysAndValues ...any) {
	level := slog.Level(-v)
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
	_ = s.handler.Handle(ctx, withoutRepeats(record)) // There is nowhere left to report to.
}

func (s *sink) addValues(record *slog.Record) {
	if s.parent != nil {
		s.parent.addValues(record)
	}
	record.Add(s.values...)
}

// withoutRepeats keeps the last value of each key. An endpoint's logger and a tenant's both name the export.
func withoutRepeats(record slog.Record) slog.Record {
	var attrs []slog.Attr
	record.Attrs(func(attr slog.Attr) bool {
		attrs = append(slices.DeleteFunc(attrs, func(earlier slog.Attr) bool { return earlier.Key == attr.Key }), attr)
		return true
	})
	record = slog.NewRecord(record.Time, record.Level, record.Message, 0)
	record.AddAttrs(attrs...)
	return record
}
