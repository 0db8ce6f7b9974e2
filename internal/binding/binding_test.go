package binding

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/internal/kcpfake"
)

var widgets = Ref{Path: logicalcluster.NewPath(kcpfake.Provider), Name: "widgets"}

// These patches are what kcp could do to a binding.
const (
	bound         = `status: {phase: Bound, boundResources: [{group: example.com, resource: widgets}]}`
	claimsSecrets = `status: {exportPermissionClaims: [{resource: secrets, all: true}]}`
	applyFailed   = `status: {conditions: [{type: PermissionClaimsApplied, status: "False", reason: Failed}]}`
)

func exportInvalid(reason string) string {
	return `status: {conditions: [{type: APIExportValid, status: "False", reason: ` + reason + `, message: m}]}`
}

func claimsForeign(resource string) string {
	return `status: {exportPermissionClaims: [{group: example.com, resource: ` + resource + `, identityHash: h}]}`
}

// reconcileWith returns an OnWrite function that applies the patches and, unless they report a failure to
// do so, all accepted claims.
func reconcileWith(patches ...string) func(*unstructured.Unstructured) {
	return func(binding *unstructured.Unstructured) {
		for _, patch := range patches {
			kcpfake.Merge(binding, patch)
		}
		accepted, _, _ := unstructured.NestedSlice(binding.Object, "spec", "permissionClaims")
		if !slices.Contains(patches, applyFailed) {
			_ = unstructured.SetNestedSlice(binding.Object, accepted, "status", "appliedPermissionClaims")
		}
	}
}

func TestBind(t *testing.T) {
	const (
		create  = "create apibindings widgets"
		update  = "update apibindings widgets"
		remove  = "delete apibindings widgets"
		timeout = time.Minute
	)
	refuse := Options{Confirm: func([]Claim) error { return errors.New("no thanks") }}

	for reason, c := range map[string]struct {
		existing string
		kcp      []string
		denied   []string
		options  Options

		want        Result
		wantErr     string
		wantWrites  []string
		wantElapsed time.Duration
	}{
		"there is nothing to confirm without claims": {
			kcp: []string{bound}, options: refuse, wantWrites: []string{create},
		},
		"claims are accepted": {
			kcp: []string{bound, claimsSecrets}, wantWrites: []string{create, update},
		},
		"refused claims roll a new binding back": {
			kcp: []string{bound, claimsSecrets}, options: refuse, wantErr: "no thanks", wantWrites: []string{create, remove},
		},
		"refused claims keep a binding that was there": {
			existing: kcpfake.Patch(kcpfake.Binding, claimsSecrets), options: refuse, wantErr: "no thanks",
		},
		"a binding of another name is reused": {
			existing: kcpfake.Patch(kcpfake.Binding, "metadata: {name: other}"),
		},
		"a tenant that may not list finds its binding by name": {
			existing: kcpfake.Binding, denied: []string{"list apibindings"},
		},
		"the name is taken by a binding to another export": {
			existing: kcpfake.Patch(kcpfake.Binding, `spec: {reference: {export: {path: "root:other"}}}`),
			wantErr:  "refers to another export",
		},
		"the binding is being deleted": {
			existing: kcpfake.Patch(kcpfake.Binding, `metadata: {deletionTimestamp: "2000-01-01T00:00:00Z"}`),
			wantErr:  "is being deleted",
		},
		"the tenant may not bind": {
			denied: []string{"create apibindings"}, wantErr: `ask its provider for the "bind" verb`,
		},
		"a missing export is believed after the grace period": {
			kcp:     []string{exportInvalid("APIExportNotFound")},
			wantErr: "does not exist", wantWrites: []string{create, remove}, wantElapsed: refusalGracePeriod,
		},
		"a naming conflict is believed after the grace period": {
			kcp:     []string{`status: {conditions: [{type: BindingUpToDate, status: "False", reason: NamingConflicts}]}`},
			wantErr: "conflicts with an API", wantWrites: []string{create, remove}, wantElapsed: refusalGracePeriod,
		},
		"any other problem with the export is waited for": {
			kcp:     []string{exportInvalid("InternalError")},
			wantErr: "not bound yet; InternalError: m", wantWrites: []string{create}, wantElapsed: timeout,
		},
		"a claim on a built-in resource is waited for": {
			kcp:     []string{bound, claimsSecrets, applyFailed},
			wantErr: "the claim on secrets is not in force", wantWrites: []string{create, update}, wantElapsed: timeout,
		},
		"a claim on a resource that the workspace lacks is deferred": {
			kcp:        []string{bound, claimsForeign("gadgets"), applyFailed},
			want:       Result{DeferredClaims: []schema.GroupResource{{Group: "example.com", Resource: "gadgets"}}},
			wantWrites: []string{create, update},
		},
		"a bound resource is waited for in discovery": {
			kcp:     []string{`status: {phase: Bound, boundResources: [{group: example.com, resource: gadgets}]}`},
			wantErr: "gadgets.example.com is not in discovery", wantWrites: []string{create}, wantElapsed: timeout,
		},
		"an old kcp would drop a selector": {
			options: Options{Selectors: []ClaimSelector{{}}}, wantErr: "cannot limit a claim by label",
		},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &kcpfake.Server{OnWrite: reconcileWith(c.kcp...), Intercept: kcpfake.Deny(c.denied...)}
				if c.existing != "" {
					server.Put("tenant", c.existing)
				}
				ctx, cancel := context.WithTimeout(t.Context(), timeout)
				defer cancel()

				start := time.Now()
				got, err := c.options.Bind(ctx, server.Config("tenant"), widgets)

				checkError(t, err, c.wantErr)
				if diff := cmp.Diff(c.want, got); diff != "" {
					t.Errorf("result, -want +got:\n%s", diff)
				}
				if diff := cmp.Diff(c.wantWrites, server.Writes()); diff != "" {
					t.Errorf("writes, -want +got:\n%s", diff)
				}
				if elapsed := time.Since(start).Truncate(time.Second); elapsed != c.wantElapsed {
					t.Errorf("it took %s, want %s", elapsed, c.wantElapsed)
				}
			})
		})
	}
}

func TestBindMakesKCPRetryAClaimOnceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &kcpfake.Server{OnWrite: reconcileWith(bound, claimsForeign("widgets"), applyFailed)}
		ctx, cancel := context.WithTimeout(t.Context(), 2500*time.Millisecond)
		defer cancel()

		err := Bind(ctx, server.Config("tenant"), widgets)

		if !errors.Is(err, errClaimNeedsRetry) {
			t.Errorf("got %v, want %v", err, errClaimNeedsRetry)
		}
		// The first two writes create the binding and accept the claim.
		if retries := server.Writes()[2:]; len(retries) != 3 {
			t.Errorf("got the retries %q, want one in each of three seconds", retries)
		}
	})
}

func TestBindAcceptsOnlyTheClaimsThatWereConfirmed(t *testing.T) {
	server := &kcpfake.Server{OnWrite: reconcileWith()}
	server.Put("tenant", kcpfake.Patch(kcpfake.Binding, claimsSecrets))
	addClaimDuringPrompt := Options{Confirm: func([]Claim) error {
		more := `status: {exportPermissionClaims: [{resource: secrets, all: true}, {resource: configmaps, all: true}]}`
		server.Put("tenant", kcpfake.Patch(kcpfake.Binding, more))
		return nil
	}}

	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := addClaimDuringPrompt.Bind(ctx, server.Config("tenant"), widgets)
		checkError(t, err, "the claim on configmaps is not in force")
	})

	want := []Claim{{"resource": "secrets", "all": true, "state": "Accepted"}}
	got := Claims(server.Get("tenant", "APIBinding", "widgets"), "spec", "permissionClaims")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestParseRef(t *testing.T) {
	for text, wantErr := range map[string]string{
		"root:provider:widgets": "",
		"root:tenancy.kcp.io":   "",
		"widgets":               "does not name an export",
		"root:":                 "does not name an export",
		"root:Widgets":          "does not name an export",
		"root/../x:widgets":     "is not a workspace path",
		"*:widgets":             "is not a workspace path",
	} {
		t.Run(text, func(t *testing.T) {
			ref, err := ParseRef(text)
			checkError(t, err, wantErr)
			if err == nil && ref.String() != text {
				t.Errorf("it is written back as %q", ref)
			}
		})
	}
}

// checkError fails the test unless err contains want. An empty want stands for no error.
func checkError(t *testing.T, err error, want string) {
	t.Helper()
	if want == "" && err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
	if want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
		t.Fatalf("got the error %v, want one with %q", err, want)
	}
}
