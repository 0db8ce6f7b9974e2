package server

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

func TestAProbeNamesEachFailingCheckInPlainText(t *testing.T) {
	var checks Checks
	probe := func() (int, string) {
		w := httptest.NewRecorder()
		probeHandler(checks.Err)(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/readyz", nil))
		return w.Code, w.Body.String()
	}
	if code, body := probe(); code != http.StatusOK || body != "ok" {
		t.Errorf("without checks: %d %q", code, body)
	}

	fakekcp.ExpectError(t, checks.Add("fails", func(context.Context) error { return errors.New("\x1b[2Jbad") }), "")
	fakekcp.ExpectError(t, checks.Add("panics", func(context.Context) error { panic("boom") }), "")
	fakekcp.ExpectError(t, checks.Add("fails", func(context.Context) error { return nil }), "choose another name")
	code, body := probe()
	namesBoth := strings.Contains(body, `check "fails"`) && strings.Contains(body, `check "panics": panic: boom`)
	if code != http.StatusInternalServerError || !namesBoth || strings.Contains(body, "\x1b") {
		t.Errorf("got %d %q", code, body)
	}
}
