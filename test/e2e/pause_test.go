package e2e

import (
	"testing"

	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

func TestAPauseReachesEveryReplicaAndEveryKindOfController(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	tenants := []*user{userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))}
	var seenByPlain journal
	// Each replica serves one tenant, so a tenant's conditions show what that replica has seen.
	for _, tenant := range tenants {
		r := startRig(t, export.Credentials(t), func(c *runtime.Config) {
			c.Workspaces = func(path string) bool { return path == tenant.Path.String() }
		})
		r.register(t, widgetController{Reconcile: echo})
		must(t, r.plain().For(&api.Widget{}).Complete(noting(&seenByPlain)))
		tenant.awaitEcho(tenant.widget("before", "x"))
		seenByPlain.await(t, tenant.as("widgets", "before"), 1)
	}

	must(t, program.RunAs(t, export.Provider.Config, "pause", "--export=widgets").Is(0))
	for _, tenant := range tenants {
		tenant.awaitReady(&api.Widget{ObjectMeta: inDefault("before")}, "PausedByProvider")
		tenant.awaitReady(tenant.widget("during", "x"), "PausedByProvider")
		tenant.awaitReady(tenant.widget("later", "x"), "PausedByProvider")
		must(t, same(seenByPlain.count(tenant.as("widgets", "during")), 0))
	}

	must(t, program.RunAs(t, export.Provider.Config, "resume", "--export=widgets").Is(0))
	for _, tenant := range tenants {
		tenant.awaitReady(&api.Widget{ObjectMeta: inDefault("during")}, "Reconciled")
		seenByPlain.await(t, tenant.as("widgets", "during"), 1)
	}
}
