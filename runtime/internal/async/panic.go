package async

import (
	"fmt"
	"runtime/debug"
)

// Safely runs a user's function, and turns its panic into an error.
func CatchPanic(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &PanicError{cause, string(debug.Stack())}
		}
	}()
	return f()
}

// A PanicError is a panic that was recovered.
type PanicError struct {
	Cause any
	Stack string
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Cause) }
