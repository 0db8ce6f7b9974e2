package tenantclient

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
	"github.com/bindery-kcp/bindery/runtime/internal/test/faketenant"
)

// journalHandler returns an event handler that writes to a journal, and panics on an object named "panic".
func journalHandler(journal *fakekcp.Journal) changeHandler {
	return func(before, after client.Object) {
		switch {
		case after == nil:
			journal.Addf("delete %s", before.GetName())
		case after.GetName() == "panic":
			panic("boom")
		case before == nil:
			journal.Addf("add %s", after.GetName())
		default:
			journal.Addf("update %s", after.GetName())
		}
	}
}

func addHandler(t *testing.T, to *tenant.Tenant, h toolscache.ResourceEventHandler, resync time.Duration) {
	t.Helper()
	informer, err := Cluster(to).GetCache().GetInformer(t.Context(), &fakekcp.Widget{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := informer.AddEventHandlerWithResyncPeriod(h, resync); err != nil {
		t.Fatal(err)
	}
}

func TestAHandlerFollowsItsTenantAndItsFence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, events := faketenant.New(t), &fakekcp.Journal{}
		engaged := env.Engage("a")
		addHandler(t, engaged, journalHandler(events), time.Hour)
		synctest.Wait()
		env.Server.Put("a", fakekcp.NewWidget("panic", ""))
		env.Server.Put("a", fakekcp.NewWidget("w", ""))
		env.Server.Put("b", fakekcp.NewWidget("theirs", ""))
		env.Server.Delete("a", fakekcp.NewWidget("panic", ""))
		events.Expect(t, "add w", "delete panic")
		if env.Log.Count("An event handler panicked", "root:a") != 1 {
			t.Error("the panic was not logged with its tenant")
		}

		fakekcp.Advance(time.Hour)
		events.Expect(t, "update w")

		env.Fence.Close()
		env.Server.Put("a", fakekcp.NewWidget("w", "changed on the standby"))
		events.Expect(t)
		env.Fence.Open()
		Replay(engaged)
		events.Expect(t, "add w")

		env.Disengage("a")
		env.Server.Put("a", fakekcp.NewWidget("late", ""))
		fakekcp.Advance(time.Hour)
		events.Expect(t)
		if env.Endpoint.Informers.All()[0].HasHandlers() {
			t.Error("a disengaged tenant's handler is still subscribed")
		}
	})
}

func TestABlockedHandlerHoldsUpNoOtherTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, events := faketenant.New(t), &fakekcp.Journal{}
		addHandler(t, env.Engage("blocked"), changeHandler(func(_, _ client.Object) { <-t.Context().Done() }), 0)
		addHandler(t, env.Engage("a"), journalHandler(events), 0)
		synctest.Wait()
		env.Server.Put("blocked", fakekcp.NewWidget("first", ""))
		env.Server.Put("a", fakekcp.NewWidget("second", ""))
		events.Expect(t, "add second")
	})
}

func TestFollowDoesNotTakeAMissingCRDForAnEmptyList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, events := faketenant.New(t), &fakekcp.Journal{}
		env.Server.Put(fakekcp.Provider, fakekcp.NewWidget("w", ""))
		restore := env.Server.Fail(http.StatusNotFound, "example.com")
		provider := env.Provider()
		go func() {
			events.Addf("returned %v", Follow(t.Context(), provider, &fakekcp.Widget{}, journalHandler(events)))
		}()
		fakekcp.Advance(time.Minute)
		events.Expect(t)

		restore()
		fakekcp.Advance(time.Minute)
		events.Expect(t, "add w", "returned <nil>")
	})
}
