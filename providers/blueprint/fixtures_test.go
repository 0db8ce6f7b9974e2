package blueprint_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/internal/manifest"
	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/providers/blueprint"
	"github.com/bindery-kcp/bindery/runtime"
)

const examples = "../../docs/examples/blueprints/"

func TestMain(m *testing.M) {
	// The tests mostly wait for kcp, so more of them than there are cores run at once.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	log.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A place is a workspace, or a namespace of the backend.
type place struct {
	*kcptest.Workspace
	t         *testing.T
	client    client.Client
	namespace string
}

func placeOf(t *testing.T, w *kcptest.Workspace) *place {
	return &place{w, t, w.Client(t), metav1.NamespaceDefault}
}

// An object is a handle on one that may not exist yet.
type object struct {
	*unstructured.Unstructured
	*place
}

func (p *place) object(apiVersion, kind, name string) object {
	return object{&unstructured.Unstructured{Object: map[string]any{
		"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": name, "namespace": p.namespace},
	}}, p}
}

// apply creates or replaces the objects of a text, and returns the last.
func (p *place) apply(text string) (last object) {
	p.t.Helper()
	objects, err := manifest.Read("test", strings.NewReader(text))
	must(p.t, err)
	for _, obj := range objects {
		obj.SetNamespace(p.namespace)
		last = p.object(obj.GetAPIVersion(), obj.GetKind(), obj.GetName())
		kcptest.Eventually(p.t, func() error {
			if last.read() != nil {
				return p.client.Create(p.t.Context(), obj.DeepCopy())
			}
			last.Object["spec"] = obj.Object["spec"]
			return p.client.Update(p.t.Context(), last.Unstructured)
		})
	}
	return last
}

func (o object) read() error {
	return o.client.Get(o.t.Context(), client.ObjectKeyFromObject(o), o.Unstructured)
}

func (o object) merge(format string, args ...any) {
	o.t.Helper()
	patch, err := yaml.YAMLToJSON(fmt.Appendf(nil, format, args...))
	if must(o.t, err); strings.HasPrefix(format, "status:") {
		must(o.t, o.client.Status().Patch(o.t.Context(), o.Unstructured, client.RawPatch(types.MergePatchType, patch)))
	} else {
		must(o.t, o.client.Patch(o.t.Context(), o.Unstructured, client.RawPatch(types.MergePatchType, patch)))
	}
}

func (o object) remove() {
	o.t.Helper()
	must(o.t, o.client.Delete(o.t.Context(), o.Unstructured))
}

// get reads the object again, and fills in a template as kubectl's -o jsonpath does.
func (o object) get(template string) string {
	o.t.Helper()
	if err := o.read(); err != nil {
		return string(apierrors.ReasonForError(err))
	}
	var out strings.Builder
	path := jsonpath.New("").AllowMissingKeys(true)
	must(o.t, errors.Join(path.Parse(template), path.Execute(&out, o.Object)))
	return out.String()
}

// await waits until the template gives text that matches a pattern whole.
func (o object) await(template, pattern string) object {
	o.t.Helper()
	kcptest.Eventually(o.t, func() error {
		if got := o.get(template); !regexp.MustCompile("(?s)^" + pattern + "$").MatchString(got) {
			return fmt.Errorf("%s %s: %s is %q, want %q; the status is %v", o.GetKind(), o.GetName(), template, got, pattern, o.Object["status"])
		}
		return nil
	})
	return o
}

// is checks at once.
func (o object) is(template, want string) {
	o.t.Helper()
	if got := o.get(template); got != want {
		o.t.Fatalf("%s %s: %s is %q, want %q", o.GetKind(), o.GetName(), template, got, want)
	}
}

const name, gone = "{.metadata.name}", "NotFound"

// says waits for a Ready condition of the current generation, with a reason and a part of its message.
func (o object) says(reason, part string) object {
	o.t.Helper()
	const ready = `.status.conditions[?(@.type=="Ready")]`
	return o.await("{"+ready+".observedGeneration} {"+ready+".reason} {"+ready+".message}", o.get("{.metadata.generation}")+" "+reason+" .*"+regexp.QuoteMeta(part)+".*")
}

// rollOut writes the status that a Deployment's controller would.
func (o object) rollOut() {
	o.t.Helper()
	o.await(name, o.GetName())
	o.merge(`status: {observedGeneration: %s, replicas: %[2]s, updatedReplicas: %[2]s, readyReplicas: %[2]s, availableReplicas: %[2]s, conditions: [`+
		`{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}`, o.get("{.metadata.generation}"), o.get("{.spec.replicas}"))
}

func (o object) failRollOut() {
	o.t.Helper()
	o.merge(`status: {observedGeneration: %s, conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`, o.get("{.metadata.generation}"))
}

// An operator has a provider workspace, and runs the service with the rights that it declares.
type operator struct {
	*place
	credentials *rest.Config
	backends    []string
	logs        lockedText
	writes      atomic.Int64
}

type lockedText struct {
	sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(text []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(text)
}

func (l *lockedText) String() string {
	l.Lock()
	defer l.Unlock()
	return l.text.String()
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func newOperator(t *testing.T) *operator {
	t.Helper()
	t.Parallel()
	w, p := kcptest.Shared(t).Workspace(t), blueprint.Provider()
	must(t, publish.Install(t.Context(), w.Config, p.CRDs...))
	return &operator{backends: []string{"compute"}, place: placeOf(t, w), credentials: w.ServiceAccount(t, append(p.RBAC, rbac.Leases()...)...)}
}

func counted(cfg *rest.Config, writes *atomic.Int64) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if req.Method != http.MethodGet && !req.URL.Query().Has("dryRun") && !strings.Contains(req.URL.Path, "/leases") {
				writes.Add(1)
			}
			return next.RoundTrip(req)
		})
	})
	return cfg
}

func (o *operator) start(election *runtime.LeaderElection) (m *runtime.Manager, stop func()) {
	o.t.Helper()
	p, backends := blueprint.Provider(), map[string]*rest.Config{}
	for _, name := range o.backends {
		backends[name] = counted(kcptest.Backend(o.t), &o.writes)
	}
	m, err := runtime.NewManager(runtime.Config{
		Rest: counted(o.credentials, &o.writes), AddToScheme: p.AddToScheme, LeaderElection: election, KeepAllEvents: true,
		Backends: backends,
		Log:      slog.New(slog.NewTextHandler(io.MultiWriter(&o.logs, o.t.Output()), nil)),
	})
	must(o.t, err)
	must(o.t, p.Setup(o.t.Context(), m))
	return m, kcptest.Run(o.t, m)
}

func serving(t *testing.T) *operator {
	t.Helper()
	o := newOperator(t)
	o.start(nil)
	return o
}

// offer applies a Blueprint, and waits until it is in service.
func (o *operator) offer(text string) object {
	o.t.Helper()
	return o.apply(text).says("Reconciled", "")
}

func (o *operator) tenant(exports ...string) *place {
	o.t.Helper()
	tenant := placeOf(o.t, kcptest.Shared(o.t).Workspace(o.t))
	for _, export := range exports {
		tenant.Bind(o.t, &kcptest.Export{Name: export, Provider: o.Workspace})
	}
	return tenant
}

// backend returns the namespace that a tenant of one export has there.
func (p *place) backend() *place {
	p.t.Helper()
	cluster := placeOf(p.t, &kcptest.Workspace{Config: kcptest.Backend(p.t)})
	kcptest.Eventually(p.t, func() error {
		var all corev1.NamespaceList
		err := cluster.client.List(p.t.Context(), &all)
		for _, namespace := range all.Items {
			if namespace.Annotations["bindery.dev/workspace"] == p.Path.String() {
				cluster.namespace = namespace.Name
				return nil
			}
		}
		return errors.Join(errors.New("the tenant has no namespace in the backend"), err)
	})
	return cluster
}

// awaitEvents looks in the workspace and in the log, of which the server decides.
func (o *operator) awaitEvents(tenant *place, reasons ...string) {
	o.t.Helper()
	kcptest.Eventually(o.t, func() error {
		var events corev1.EventList
		err := tenant.client.List(o.t.Context(), &events)
		for _, reason := range reasons {
			if !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return e.Reason == reason }) && !strings.Contains(o.logs.String(), " reason="+reason+" ") {
				err = errors.Join(err, fmt.Errorf("there is no event %s", reason))
			}
		}
		return err
	})
}

// file returns a file's text, with each old text replaced by the new one after it.
func file(t testing.TB, path string, edits ...string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return strings.NewReplacer(edits...).Replace(string(text))
}

func example(t *testing.T, kind string) string {
	t.Helper()
	all := strings.Split(file(t, examples+"instances.yaml"), "---\n")
	return all[slices.IndexFunc(all, func(text string) bool { return strings.Contains(text, "kind: "+kind) })]
}
