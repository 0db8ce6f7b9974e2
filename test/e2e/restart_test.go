package e2e

import (
	"testing"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
)

func TestServiceResumesAfterKCPIsKilledAndRestarted(t *testing.T) {
	t.Parallel()
	server := kcptest.Start(t)
	export := server.Workspace(t).Publish(t, widgets())
	tenant := userOf(t, export.Tenant(t))
	r := startRig(t, export.Credentials(t))
	r.register(t, widgetController{Reconcile: echo})
	w := tenant.widget("w", "before")
	tenant.awaitEcho(w)

	server.Restart(t)
	tenant.awaitEcho(w)
	tenant.setValue(w, "after")
	tenant.awaitEcho(w)
	kcptest.Eventually(t, r.Ready)
}
