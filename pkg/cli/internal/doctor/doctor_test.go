package doctor

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpfake"
	"github.com/bindery-kcp/bindery/internal/leases"
	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/internal/permissions"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

const (
	bindRole = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: bind}
rules: [{apiGroups: [apis.kcp.io], resources: [apiexports], verbs: [bind]}]`

	bindRoleBinding = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bind}
roleRef: {name: bind}
subjects: [{kind: Group, name: customers}]`

	// heldLease was renewed at the time at which a synctest bubble starts.
	heldLease = `
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {namespace: default, name: bindery}
spec: {holderIdentity: a, leaseDurationSeconds: 15, renewTime: "2000-01-01T00:00:00.000000Z"}`
)

var failingWidget = kcpfake.Patch(kcpfake.Widget, `status: {conditions: [{type: Ready, status: "False", reason: ReconcileFailed}]}`)

// A scenario is a healthy deployment with the tenant root:a. Each test case breaks one thing in it.
type scenario struct {
	*kcpfake.Server
	config  *rest.Config
	options Options
	// deniedVerb is the one verb that access reviews deny.
	deniedVerb string
}

func newScenario() *scenario {
	s := &scenario{Server: kcpfake.WithExport()}
	s.Put(kcpfake.Provider, bindRole, bindRoleBinding, heldLease)
	s.AddTenant("a")
	s.OnWrite = s.answerReview
	s.config = s.Config(kcpfake.Provider)
	s.options = Options{
		LoadConfig: func() (*rest.Config, error) { return s.config, nil },
		Requirements: func(exports []string) (permissions.Rules, []provider.Check) {
			return permissions.Rules{ClusterWide: rbac.Exports(exports...)}, nil
		},
		LeaderElection: true,
		LeaseMode:      leases.Mode{Global: "bindery"},
		LeaseNamespace: "default",
		StuckAfter:     time.Minute,
		CommandLine:    CommandLine{Program: "bindery", Kubectl: "kubectl"},
	}
	return s
}

func (s *scenario) answerReview(review *unstructured.Unstructured) {
	verb, _, _ := unstructured.NestedString(review.Object, "spec", "resourceAttributes", "verb")
	review.Object["status"] = map[string]any{
		"allowed":  verb != s.deniedVerb,
		"userInfo": map[string]any{"username": "system:serviceaccount:default:bindery"},
	}
}

// patch changes an object of the provider workspace.
func (s *scenario) patch(manifest, patch string) {
	s.Put(kcpfake.Provider, kcpfake.Patch(manifest, patch))
}

// problems returns each finding that has not passed, as "<verdict> <check>: <cause> | <fix>".
func (s *scenario) problems(ctx context.Context) []string {
	var problems []string
	s.options.Report = func(f Finding) {
		if f.Verdict != Passed {
			problems = append(problems, fmt.Sprintf("%s %s: %s | %s", f.Verdict, f.Check, f.Cause, f.Fix))
		}
	}
	Run(ctx, s.options)
	return problems
}

// A testCase has a regular expression for each problem that doctor must find, in order.
type testCase struct {
	change func(*scenario)
	want   []string
}

func runCases(t *testing.T, cases map[string]testCase) {
	for reason, c := range cases {
		t.Run(reason, func(t *testing.T) { synctest.Test(t, c.run) })
	}
}

func (c testCase) run(t *testing.T) {
	s := newScenario()
	c.change(s)

	got := s.problems(t.Context())

	if len(got) != len(c.want) {
		t.Fatalf("got the problems\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(c.want, "\n"))
	}
	for i, pattern := range c.want {
		if !regexp.MustCompile(pattern).MatchString(got[i]) {
			t.Errorf("got %q, want %q", got[i], pattern)
		}
	}
	if writes := s.Writes(); len(writes) > 0 {
		t.Errorf("doctor has written %q", writes)
	}
}

type failingTransport struct{ err error }

func (f failingTransport) RoundTrip(*http.Request) (*http.Response, error) { return nil, f.err }

func tokenExpiringAt(unix int) string {
	return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, unix)) + ".e30"
}

func TestConnectionAndRBAC(t *testing.T) {
	runCases(t, map[string]testCase{
		"all is well": {change: func(s *scenario) { s.config.BearerToken = tokenExpiringAt(2_000_000_000) }},
		"no kubeconfig": {
			change: func(s *scenario) { s.options.LoadConfig = func() (*rest.Config, error) { return nil, io.EOF } },
			want:   []string{`^FAIL kubeconfig: EOF \| bindery doctor --kubeconfig FILE$`},
		},
		"no workspace in the URL": {
			change: func(s *scenario) { s.config.Host = kcpfake.BaseURL },
			want:   []string{`^FAIL kubeconfig: .*names no workspace.*set-cluster`},
		},
		"an expired token": {
			change: func(s *scenario) { s.config.BearerToken = tokenExpiringAt(1) },
			want:   []string{`^FAIL credentials: the token expired at 1970.*--token NEW_TOKEN`},
		},
		"an unknown CA": {
			change: func(s *scenario) { s.config.Transport = failingTransport{x509.UnknownAuthorityError{}} },
			want:   []string{`^FAIL server: .*--certificate-authority CA_FILE`},
		},
		"an unreachable server": {
			change: func(s *scenario) { s.config.Transport = failingTransport{syscall.ECONNREFUSED} },
			want:   []string{`^FAIL server: cannot reach.*--server URL`},
		},
		"a missing verb": {
			change: func(s *scenario) { s.deniedVerb = "patch" },
			want: []string{`^FAIL RBAC: the credentials lack patch on apiexports/content.apis.kcp.io "widgets" \| ` +
				`.*bindery rbac --publish=false --export widgets --service-account default:bindery \| kubectl`},
		},
		"the credentials of serve skip what they may not read": {
			change: func(s *scenario) { s.Intercept = kcpfake.Deny("get secrets", "list clusterroles") },
			want:   []string{`^skip export widgets: identity: .*ADMIN_KUBECONFIG`, `^skip export widgets: who may bind`},
		},
	})
}

func TestExport(t *testing.T) {
	runCases(t, map[string]testCase{
		"no export": {
			change: func(s *scenario) { s.Delete(kcpfake.Provider, "APIExport", "widgets") },
			want:   []string{`^FAIL exports: .*may be the wrong workspace`},
		},
		"a misspelt export": {
			change: func(s *scenario) { s.options.Exports = []string{"widgts"} },
			want:   []string{`^FAIL export widgts: .*\| bindery doctor --export widgets, or else`},
		},
		"a missing schema": {
			change: func(s *scenario) { s.Delete(kcpfake.Provider, "APIResourceSchema", "v1.widgets.example.com") },
			want:   []string{`^FAIL export widgets: schemas: .*v1.widgets.example.com is missing \| bindery publish`},
		},
		"a missing identity Secret": {
			change: func(s *scenario) { s.Delete(kcpfake.Provider, "Secret", "widgets") },
			want:   []string{`^FAIL export widgets: identity: .*kcp-system/widgets is missing`},
		},
		"a replaced identity Secret": {
			change: func(s *scenario) { s.patch(kcpfake.IdentitySecret, "data: {key: b3RoZXI=}") },
			want:   []string{`^FAIL export widgets: identity: .*is not the one`},
		},
		"a tenant that is bound to an earlier identity": {
			change: func(s *scenario) { s.AddTenant("a", "status: {boundResources: [{schema: {identityHash: old}}]}") },
			want:   []string{`^FAIL export widgets: identity: .*stale identity hash: root:a`},
		},
		"a claim with a stale identity": {
			change: func(s *scenario) {
				s.patch(kcpfake.Export, "spec: {permissionClaims: [{group: example.com, resource: gadgets, identityHash: h}]}")
			},
			want: []string{
				`^FAIL export widgets: identities of claims: .*--claim gadgets.example.com=VERBS`,
				`claims are not accepted`,
			},
		},
		"nobody may bind, but there are tenants": {
			change: func(s *scenario) { s.patch(bindRoleBinding, "subjects: null") },
			want:   []string{`^warn export widgets: who may bind`},
		},
		"only the provider's own role may bind": {
			change: func(s *scenario) {
				s.patch(bindRole, `rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`)
				s.Delete("a", "APIBinding", "widgets")
			},
			want: []string{`^FAIL export widgets: who may bind: .*--verb bind`},
		},
	})
}

func TestEndpointsAndTenants(t *testing.T) {
	deletedAt := func(timestamp string) string {
		return kcpfake.Patch(kcpfake.Widget, `metadata: {finalizers: [example.com/f], deletionTimestamp: "`+timestamp+`"}`)
	}
	runCases(t, map[string]testCase{
		"no slice": {
			change: func(s *scenario) { s.Delete(kcpfake.Provider, "APIExportEndpointSlice", "widgets") },
			want:   []string{`^FAIL export widgets: endpoint slice: .*\| bindery publish`},
		},
		"a slice that is not filled in": {
			change: func(s *scenario) { s.patch(kcpfake.Slice, "status: null") },
			want:   []string{`^FAIL export widgets: endpoint slice: .*describe apiexportendpointslices`},
		},
		"an endpoint that refuses": {
			change: func(s *scenario) { s.Intercept = kcpfake.Deny("list apibindings") },
			want:   []string{`^FAIL export widgets: endpoint https://.*without the rules of bindery rbac.*--endpoint-kubeconfig`},
		},
		"a forged path": {
			change: func(s *scenario) { s.Put("root", kcpfake.Patch(kcpfake.Workspace, "spec: {cluster: other}")) },
			want:   []string{`^FAIL export widgets: confirmed paths: .* a \(shows root:a\)`},
		},
		"a path that cannot be confirmed": {
			change: func(s *scenario) { s.Intercept = kcpfake.Deny("get workspaces") },
			want:   []string{`^warn export widgets: confirmed paths: .*root:a \| .*rbac --confirm-paths`},
		},
		"the only object is failing": {
			change: func(s *scenario) { s.Put("a", failingWidget) },
			want:   []string{`^FAIL export widgets: objects: 1 of 1 are not ready: .*default/w in root:a \(ReconcileFailed\)`},
		},
		"one of two objects is failing": {
			change: func(s *scenario) {
				s.Put("a", failingWidget)
				s.Put("a", kcpfake.Patch(kcpfake.Widget, `{metadata: {name: ok}, status: {conditions: [{type: Ready, status: "True"}]}}`))
			},
			want: []string{`^warn export widgets: objects: 1 of 2 are not ready`},
		},
		"a stuck binding": {
			change: func(s *scenario) {
				s.AddTenant("a", `status: {conditions: [{type: BindingUpToDate, status: "False", reason: NamingConflicts}]}`)
			},
			want: []string{`^FAIL export widgets: bindings: kcp cannot bind it in root:a \(NamingConflicts`},
		},
		"a claim that is not accepted": {
			change: func(s *scenario) {
				s.patch(kcpfake.Export, "spec: {permissionClaims: [{resource: secrets, all: true}]}")
			},
			want: []string{`^FAIL export widgets: claims: .*root:a \(secrets\) \| .*bind root:provider:widgets --workspace root:a`},
		},
		"a tenant without a path": {
			change: func(s *scenario) { s.Put("a", kcpfake.Binding) },
			want:   []string{`^FAIL export widgets: paths: .*resolved: a \|`},
		},
		"an object that was just deleted": {change: func(s *scenario) { s.Put("a", deletedAt("1999-12-31T23:59:30Z")) }},
		"an object that is stuck": {
			change: func(s *scenario) { s.Put("a", deletedAt("1999-12-31T23:58:00Z")) },
			want:   []string{`^FAIL export widgets: finalizers: .*default/w in root:a \(example.com/f\).*--tenant root:a$`},
		},
	})
}

func TestLeases(t *testing.T) {
	runCases(t, map[string]testCase{
		"a Lease that is not renewed": {
			change: func(s *scenario) { s.patch(heldLease, `spec: {renewTime: "1999-12-31T23:59:00.000000Z"}`) },
			want:   []string{`^FAIL leader: .*default/bindery \|`},
		},
		"no Lease": {
			change: func(s *scenario) { s.Delete(kcpfake.Provider, "Lease", "bindery") },
			want:   []string{`^FAIL leader: there is no live leader`},
		},
		"no Lease, and no leader election": {
			change: func(s *scenario) {
				s.Delete(kcpfake.Provider, "Lease", "bindery")
				s.options.LeaderElection = false
			},
			want: []string{`^skip leader`},
		},
		"buckets without a replica": {
			change: func(s *scenario) { s.options.LeaseMode.Bucketed = true },
			want:   []string{`^FAIL leader: .*bindery-bucket-0, .* and 6 more.*--replica-index INDEX`},
		},
		"a shard with tenants and no replica": {
			change: func(s *scenario) {
				s.options.LeaseMode.Shard = "https://other.example.com"
				s.patch(heldLease, "metadata: {name: "+s.options.LeaseMode.TenantLeases()[0]+"}")
			},
			want: []string{`^FAIL export widgets: shard or partition: no replica serves the shard 127.0.0.1:6443`},
		},
		"a partition without a slice": {
			change: func(s *scenario) {
				s.options.LeaseMode.Partition = "west"
				s.patch(heldLease, "metadata: {name: bindery-partition-west}")
			},
			want: []string{`^FAIL export widgets: shard or partition: .*"west"`},
		},
	})
}
