package cli

import (
	"strings"
	"testing"

	"github.com/bindery-kcp/bindery/internal/kcpfake"
)

func TestOneUnreadableExportKeepsNoOtherFromBeingSteered(t *testing.T) {
	server := serveOnLoopback(t)
	server.AddTenant("a")
	server.Put(kcpfake.Provider, kcpfake.Patch(kcpfake.Export, "metadata: {name: broken}"))
	server.Intercept = func(req kcpfake.Request) error {
		if req.Name == "broken" {
			return kcpfake.Deny("get apiexports")(req)
		}
		return nil
	}
	for _, command := range []string{"pause", "resume", "reconcile"} {
		run(t, command+" --tenant=root:a").check(t, exitFailed, "root:a in widgets", `export "broken"`)
		if writes := server.Writes(); len(writes) != 1 || !strings.HasSuffix(writes[0], "apiexports widgets") {
			t.Errorf("%s wrote %q", command, writes)
		}
	}
}
