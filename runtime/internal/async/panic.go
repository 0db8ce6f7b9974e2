package async

import (
	"fmt"
	"runtime/debug"
)

// CatchPanic calls f, and returns a *PanicError if it panics. The runtime calls users' functions this
// way, so that one tenant's unusual object cannot end the process.
func CatchPanic(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &PanicError{Cause: cause, Stack: string(debug.Stack())}
		}
	}()
	return f()
}

// A PanicError is a panic that CatchPanic has recovered.
type PanicError struct {
	// Cause is the value that was passed to panic.
	Cause any
	Stack string
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Cause) }
