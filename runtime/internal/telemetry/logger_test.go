package telemetry

import (
	"log/slog"
	"strings"
	"testing"
)

func TestNoKeyIsWrittenTwice(t *testing.T) {
	var out strings.Builder
	NewLogger(slog.NewTextHandler(&out, nil), nil).WithValues("export", "a", "name", "old").WithValues("export", "a").Info("Hello", "name", "new")
	if !strings.HasSuffix(out.String(), "msg=Hello export=a name=new\n") {
		t.Error(out.String())
	}
}
