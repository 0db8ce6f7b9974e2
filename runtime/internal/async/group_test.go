package async

import (
	"errors"
	"strings"
	"testing"
)

func TestAClosedGroupStartsNothing(t *testing.T) {
	var group Group
	ran := false
	group.Go(func() { ran = true })
	group.Close()
	if !ran {
		t.Error("Close did not wait")
	}
	if group.Go(func() { t.Error("a goroutine has started after Close") }) {
		t.Error("Go reports a start after Close")
	}
}

func TestCatchPanicKeepsTheCauseAndTheStack(t *testing.T) {
	err := CatchPanic(func() error { panic("boom") })
	panicked, ok := errors.AsType[*PanicError](err)
	if !ok || err.Error() != "panic: boom" || !strings.Contains(panicked.Stack, t.Name()) {
		t.Errorf("got %#v", err)
	}
}
