package telemetry

import (
	"sync"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A FailureLog logs the failure of something that is retried: when it begins, when its error changes
// and when it ends, but not on every retry. Its zero value is ready to use.
type FailureLog struct {
	mu sync.Mutex
	// failing is true if the latest attempt failed, whether or not that was logged.
	failing bool
	// logged is the error that was logged last. It is empty once the recovery has been logged.
	logged string
}

// Record takes the result of the latest attempt at an activity, such as "Watching".
func (f *FailureLog) Record(log logr.Logger, activity string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	wasFailing := f.failing
	f.failing = err != nil

	if err == nil {
		if f.logged != "" {
			f.logged = ""
			log.Info(activity + " works now")
		}
		return
	}
	// kcp answers 429 once while it fills its watch cache for a kind. Only a second one is a failure.
	if !wasFailing && apierrors.IsTooManyRequests(err) {
		return
	}
	if f.logged != err.Error() {
		f.logged = err.Error()
		Warn(log, activity+" fails; retrying", "err", f.logged)
	}
}
