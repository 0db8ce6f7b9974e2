package deletion

import (
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
	"github.com/bindery-kcp/bindery/runtime/internal/test/faketenant"
)

func TestOnlyARealDeletionIsLoggedAndCounted(t *testing.T) {
	evidence := Evidence{Reason: "Tested", Message: "the test says so"}
	for reason, c := range map[string]struct {
		evidence    Evidence
		meanwhile   func(*fakekcp.Server)
		ifUnchanged bool
		wantErr     string
		wantDeleted int
	}{
		"it is deleted":       {evidence: evidence, wantDeleted: 1},
		"evidence is missing": {wantErr: "needs Evidence"},
		"it is gone already": {
			evidence:  evidence,
			meanwhile: func(kcp *fakekcp.Server) { kcp.Delete("a", fakekcp.NewWidget("w", "")) },
		},
		"another object has its name": {
			evidence: evidence,
			meanwhile: func(kcp *fakekcp.Server) {
				kcp.Delete("a", fakekcp.NewWidget("w", ""))
				kcp.Put("a", fakekcp.NewWidget("w", ""))
			},
			wantErr: "has changed",
		},
		"it has changed": {
			evidence:    evidence,
			ifUnchanged: true,
			meanwhile:   func(kcp *fakekcp.Server) { kcp.Put("a", fakekcp.NewWidget("w", "changed")) },
			wantErr:     "has changed",
		},
		"kcp does not serve its kind yet": {
			evidence:  evidence,
			meanwhile: func(kcp *fakekcp.Server) { kcp.Fail(http.StatusNotFound, "/widgets") },
			wantErr:   "does not serve the kind",
		},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				env := faketenant.New(t)
				widget := fakekcp.NewWidget("w", "")
				env.Server.Put("a", widget)
				env.Server.Get("a", widget)
				if c.meanwhile != nil {
					c.meanwhile(env.Server)
				}
				var options []client.DeleteOption
				if c.ifUnchanged {
					options = append(options, IfUnchanged(widget))
				}

				deletionsTotal.Reset()
				ctx := logr.NewContext(t.Context(), env.Log.Logger())
				fakekcp.ExpectError(t, Delete(ctx, tenantclient.NewLive(env.Engage("a")), widget, c.evidence, options...), c.wantErr)
				logged := env.Log.Count("Deleted an object", "default/w", "Tested", "the test says so")
				counted := testutil.ToFloat64(deletionsTotal.WithLabelValues("Widget.example.com", "Tested"))
				if logged != c.wantDeleted || int(counted) != c.wantDeleted {
					t.Errorf("logged %d and counted %v deletions, want %d", logged, counted, c.wantDeleted)
				}
			})
		})
	}
}
