package cli

import (
	"errors"
	"fmt"
)

// An errorList collects the errors in a command's settings, so that the user sees all of them at once.
// It can hold nil errors.
type errorList []error

func (l *errorList) add(err error) {
	*l = append(*l, err)
}

func (l *errorList) addf(format string, args ...any) {
	l.add(fmt.Errorf(format, args...))
}

// join returns nil if the list has no error.
func (l errorList) join() error {
	return errors.Join(l...)
}

// flattenErrors undoes errors.Join, at any depth.
func flattenErrors(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []error{err}
	}
	var errs []error
	for _, inner := range joined.Unwrap() {
		errs = append(errs, flattenErrors(inner)...)
	}
	return errs
}
