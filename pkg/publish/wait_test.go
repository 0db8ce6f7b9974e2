package publish

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bindery-kcp/bindery/internal/kcpfake"
	"github.com/bindery-kcp/bindery/internal/survey"
)

func boundTo(schema string) string {
	return "status: {boundResources: [{schema: {name: " + schema + "}}]}"
}

func TestApplyWaitsForTenants(t *testing.T) {
	const conflict = `status: {conditions: [{type: BindingUpToDate, status: "False", reason: NamingConflicts}]}`
	newer := widgetsWith("a")
	newSchema, err := schemaOf(newer.CRDs[0])
	checkError(t, err, "")
	upToDate := boundTo(newSchema.Name)

	for reason, c := range map[string]struct {
		export Export
		// tenant is a patch for the one tenant's binding. Without it, there is no tenant.
		tenant, slicePatch, denied string

		wantErr, wantWarning string
		wantElapsed          time.Duration
	}{
		"without tenants there is no wait":     {export: newer},
		"kcp needs a moment after the binding": {export: newer, tenant: upToDate, wantElapsed: survey.SchemaPropagationDelay},
		"a tenant keeps the old schema": {
			export: newer, tenant: boundTo("old"), wantErr: "do not have its schemas yet: root:a", wantElapsed: time.Minute,
		},
		"a stuck tenant is not waited for": {
			export: newer, tenant: conflict, wantWarning: "root:a; the reason", wantElapsed: survey.SchemaPropagationDelay,
		},
		"a binding does not list a new claim": {
			export: newer.withClaims(Claim{Resource: "secrets"}), tenant: upToDate,
			wantErr: "do not list its claims yet", wantElapsed: time.Minute,
		},
		"the slice is never filled in": {
			export: newer, slicePatch: "status: null", wantErr: "has not filled it in", wantElapsed: time.Minute,
		},
		"the bindings may not be listed": {
			export: newer, denied: "list apibindings", wantWarning: "cannot list the tenants", wantElapsed: fallbackWait,
		},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := newServer()
				mustPublish(t, server, widgetsWith())
				server.Put(kcpfake.Provider, kcpfake.Patch(kcpfake.Slice, c.slicePatch))
				server.Intercept = kcpfake.Deny(c.denied)
				if c.tenant != "" {
					server.AddTenant("a", c.tenant)
				}

				start := time.Now()
				result, err := Options{Wait: time.Minute}.Apply(t.Context(), server.Config(kcpfake.Provider), c.export)

				checkError(t, err, c.wantErr)
				if err != nil && !errors.Is(err, ErrNotInForce) {
					t.Errorf("%v does not wrap ErrNotInForce", err)
				}
				warnings := strings.Join(result.Warnings, "\n")
				if !strings.Contains(warnings, c.wantWarning) || (c.wantWarning == "" && warnings != "") {
					t.Errorf("got the warnings %q, want %q", warnings, c.wantWarning)
				}
				if elapsed := time.Since(start); elapsed != c.wantElapsed {
					t.Errorf("it took %s, want %s", elapsed, c.wantElapsed)
				}
			})
		})
	}
}

func TestApplyReturnsOnceANewSliceIsFilledIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer()
		server.Put(kcpfake.Provider, kcpfake.Patch(kcpfake.Slice, "status: null"))
		time.AfterFunc(3*time.Second, func() { server.Put(kcpfake.Provider, kcpfake.Slice) })

		start := time.Now()
		_, err := Apply(t.Context(), server.Config(kcpfake.Provider), widgetsWith())
		checkError(t, err, "")
		if elapsed := time.Since(start).Truncate(time.Second); elapsed != 3*time.Second {
			t.Errorf("it took %s, want 3s", elapsed)
		}
	})
}

func TestApplyReportsWhoHasNotAcceptedANewClaim(t *testing.T) {
	secrets := Claim{Resource: "secrets"}
	server := newServer()
	mustPublish(t, server, widgetsWith().withClaims(secrets))
	server.AddTenant("a")
	server.AddTenant("b", "spec: {permissionClaims: [{resource: configmaps, all: true, state: Accepted}]}")

	result := mustPublish(t, server, widgetsWith().withClaims(secrets, Claim{Resource: "configmaps"}))
	if diff := cmp.Diff(map[string][]string{"configmaps": {"root:a"}}, result.Unaccepted); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestCount(t *testing.T) {
	for reason, c := range map[string]struct {
		slicePatch, denied string
		want               []string
		wantErr            string
	}{
		"a tenant without objects is left out": {want: []string{"a root:a 1"}},
		"a failed list proves nothing":         {denied: "list widgets", wantErr: "forbidden"},
		"a new slice proves nothing":           {slicePatch: "status: null", wantErr: "has not filled it in"},
	} {
		t.Run(reason, func(t *testing.T) {
			server := kcpfake.WithExport()
			server.Put(kcpfake.Provider, kcpfake.Patch(kcpfake.Slice, c.slicePatch))
			server.Intercept = kcpfake.Deny(c.denied)
			server.AddTenant("a")
			server.AddTenant("b")
			server.Put("a", kcpfake.Widget)

			holdings, err := Count(t.Context(), server.Config(kcpfake.Provider), "widgets")
			checkError(t, err, c.wantErr)
			var got []string
			for _, h := range holdings {
				got = append(got, fmt.Sprintf("%s %s %d", h.Cluster, h.Path, h.Objects))
			}
			checkLines(t, "holdings", c.want, got)
		})
	}
}
