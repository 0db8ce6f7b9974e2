package telemetry

import (
	"context"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"
)

// rememberedWarnings is the number of different warnings that are remembered as logged.
const rememberedWarnings = 256

// NewWarningHandler returns a handler that logs the Warning headers of API responses, each text once.
func NewWarningHandler(log logr.Logger) rest.WarningHandlerWithContext {
	return warningHandler{log: log, logged: lru.New(rememberedWarnings)}
}

type warningHandler struct {
	// log is used if the request's context has no logger.
	log    logr.Logger
	logged *lru.Cache
}

func (h warningHandler) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if _, found := h.logged.Get(text); found {
		return
	}
	h.logged.Add(text, struct{}{})

	log, err := logr.FromContext(ctx)
	if err != nil {
		log = h.log
	}
	Warn(log, "The server warns", "warning", text)
}
