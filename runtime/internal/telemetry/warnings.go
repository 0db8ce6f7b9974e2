package telemetry

import (
	"context"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"
)

// ServerWarnings logs the warnings in a server's answers, each text once.
func NewWarningHandler(log logr.Logger) rest.WarningHandlerWithContext {
	return serverWarnings{log, lru.New(256)}
}

type serverWarnings struct {
	log  logr.Logger
	seen *lru.Cache
}

func (w serverWarnings) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if _, again := w.seen.Get(text); again {
		return
	}
	w.seen.Add(text, struct{}{})
	log, err := logr.FromContext(ctx)
	if err != nil {
		log = w.log
	}
	Warn(log, "The server warns", "warning", text)
}
