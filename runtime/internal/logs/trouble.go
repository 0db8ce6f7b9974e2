package logs

import (
	"sync"

	"github.com/go-logr/logr"
)

// Trouble logs a lasting fault when it begins, changes and ends, and not with every retry.
type Trouble struct {
	mu   sync.Mutex
	last string
}

// Note takes the outcome of the latest attempt at what, such as "watching".
func (t *Trouble) Note(log logr.Logger, what string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case err == nil && t.last != "":
		t.last = ""
		log.Info(what + " works now")
	case err != nil && t.last != err.Error():
		t.last = err.Error()
		Warn(log, what+" fails; retrying", "err", t.last)
	}
}
