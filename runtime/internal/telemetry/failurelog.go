package telemetry

import (
	"sync"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Trouble logs a lasting fault when it begins, changes and ends, and not with every retry.
type FailureLog struct {
	mu   sync.Mutex
	last string
	// failing is set from the first failure on.
	failing bool
}

// Note takes the outcome of the latest attempt at what, such as "watching".
func (t *FailureLog) Record(log logr.Logger, what string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	first := !t.failing
	t.failing = err != nil
	switch {
	case first && apierrors.IsTooManyRequests(err): // kcp says that once, while it fills its cache of a kind.
	case err == nil && t.last != "":
		t.last = ""
		log.Info(what + " works now")
	case err != nil && t.last != err.Error():
		t.last = err.Error()
		Warn(log, what+" fails; retrying", "err", t.last)
	}
}
