package instance

import (
	"errors"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/providers/internal/untyped"
	"github.com/bindery-kcp/bindery/runtime"
)

func TestChooseVersion(t *testing.T) {
	catalog := newCatalog(t, "", "1.0.0", "2.0.0")
	cases := map[string]struct {
		pinned, installed string
		force             bool
		want, wantReason  string
	}{
		"the default is the version in service": {installed: "1.0.0", want: "2.0.0"},
		"a pin is followed":                     {pinned: "1.0.0", want: "1.0.0"},
		"an unknown pin stalls":                 {pinned: "3.0.0", wantReason: "NoSuchVersion"},
		"a downgrade keeps what is installed": {
			pinned:     "1.0.0",
			installed:  "2.0.0",
			want:       "2.0.0",
			wantReason: "DowngradeRefused",
		},
		"a downgrade can be forced":             {pinned: "1.0.0", installed: "2.0.0", force: true, want: "1.0.0"},
		"a retired newer version is left alone": {installed: "3.0.0", wantReason: "DowngradeRefused"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			r := &reconciliation{
				catalog:   catalog,
				lifecycle: v1alpha1.Lifecycle{Version: tc.pinned, ForceDowngrade: tc.force},
				status:    v1alpha1.InstanceStatus{InstalledVersion: tc.installed},
			}
			err := r.chooseVersion()
			got := ""
			if err == nil {
				got = r.graph.Spec.Version
				err = r.downgradeErr
			}
			checkEqual(t, "version", tc.want, got)
			checkEqual(t, "reason", tc.wantReason, reasonOf(err))
		})
	}
}

func TestAggregateHealth(t *testing.T) {
	ready := parse(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
	failed := parse(t, `{apiVersion: example.com/v1, kind: Thing, metadata: {name: b},
		status: {conditions: [{type: Stalled, status: "True", message: broken}]}}`)
	withReadyWhen := &graph.Resource{Resource: v1alpha1.Resource{ReadyWhen: []string{"${true}"}}}

	cases := map[string]struct {
		children    []graph.Child
		pending     []string
		want        v1alpha1.Health
		wantMessage string
	}{
		"kstatus decides by default": {
			children:    []graph.Child{{Unstructured: ready}},
			want:        v1alpha1.HealthHealthy,
			wantMessage: "All children are ready.",
		},
		"a true readyWhen overrides kstatus": {
			children:    []graph.Child{{Unstructured: failed, Resource: withReadyWhen}},
			want:        v1alpha1.HealthHealthy,
			wantMessage: "All children are ready.",
		},
		"so does a false one": {
			children:    []graph.Child{{Unstructured: ready, Resource: withReadyWhen, NotReady: true}},
			want:        v1alpha1.HealthProgressing,
			wantMessage: `ConfigMap "a" is not ready.`,
		},
		"a failure comes first, and the message is bounded": {
			children:    []graph.Child{{Unstructured: failed}},
			pending:     []string{"c waits", "d waits", "e waits", "f waits"},
			want:        v1alpha1.HealthDegraded,
			wantMessage: `Thing "b" has failed: broken; c waits; d waits; and 2 more.`,
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			var observed []observedChild
			for _, child := range tc.children {
				observed = append(observed, observedChild{Child: child})
			}
			got, message := aggregateHealth(observed, tc.pending)
			checkEqual(t, "health", tc.want, got)
			checkEqual(t, "message", tc.wantMessage, message)
		})
	}
}

func TestChildrenWithDataAreNotPruned(t *testing.T) {
	volume := schema.GroupVersionKind{Version: "v1", Kind: "PersistentVolumeClaim"}
	secret := schema.GroupVersionKind{Version: "v1", Kind: "Secret"}
	database := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Database"}
	generate := v1alpha1.Resource{Generate: map[string]v1alpha1.Generated{"password": {}}}

	cases := map[string]struct {
		resource graph.Resource
		wantKeep bool
	}{
		"a volume":                     {resource: graph.Resource{Kind: volume}, wantKeep: true},
		"a generated Secret":           {resource: graph.Resource{Kind: secret, Resource: generate}, wantKeep: true},
		"another Blueprint's instance": {resource: graph.Resource{Kind: database}, wantKeep: true},
		"a plain Secret":               {resource: graph.Resource{Kind: secret}},
		"a prunable volume": {
			resource: graph.Resource{Kind: volume, Resource: v1alpha1.Resource{Prunable: true}},
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			catalog := &Catalog{BlueprintKinds: sets.New(database.GroupKind())}
			r := &reconciliation{catalog: catalog, request: request{Object: untyped.NewObject(database)}}
			child := untyped.NewObject(tc.resource.Kind)
			child.SetAnnotations(map[string]string{beforeStopAnnotation: "1000"})

			r.setMetadata(&tc.resource, child)
			want := map[string]string{}
			if tc.wantKeep {
				want[runtime.KeepAnnotation] = "true"
			}
			checkEqual(t, "annotations", want, child.GetAnnotations())
		})
	}
}

func TestExplainRejection(t *testing.T) {
	invalid := apierrors.NewInvalid(schema.GroupKind{Kind: "Secret"}, "a",
		field.ErrorList{field.Invalid(field.NewPath("data"), "s3cret", "is wrong")})

	for _, sensitive := range []bool{false, true} {
		err := explainRejection(&graph.Resource{Sensitive: sensitive}, "a", invalid)
		stalled, _ := errors.AsType[runtime.StalledError](err)
		checkEqual(t, "reason", "ChildRefused", stalled.Reason)
		checkEqual(t, "the message names the field", true, strings.Contains(stalled.Message, "data (FieldValueInvalid)"))
		checkEqual(t, "the message has the value", false, strings.Contains(stalled.Message, "s3cret"))
		checkEqual(t, "the cause is logged", !sensitive, stalled.Err != nil)
	}

	err := explainRejection(&graph.Resource{}, "a", apierrors.NewServiceUnavailable("down"))
	if !apierrors.IsServiceUnavailable(err) {
		t.Errorf("an error that a retry can fix has become %v", err)
	}
}

func TestFindRequired(t *testing.T) {
	candidate := func(metadata, version, ready string) unstructured.Unstructured {
		return *parse(t, "{apiVersion: example.com/v1, kind: Database, metadata: {"+metadata+"}, "+
			"status: {installedVersion: '"+version+"', conditions: [{type: Ready, status: '"+ready+"'}]}}")
	}
	candidates := []unstructured.Unstructured{
		candidate("name: deleted, deletionTimestamp: '2030-01-01T00:00:00Z'", "1.2.0", "True"),
		candidate("name: old", "1.0.0", "True"),
		candidate("name: starting", "1.2.0", "False"),
		candidate("name: new", "", "True"),
		candidate("name: good", "1.2.0", "True"),
	}
	versions, err := semver.NewConstraint(">=1.1.0")
	must(t, err)
	required := graph.Requirement{Requirement: v1alpha1.Requirement{Version: ">=1.1.0"}, Range: versions}

	cases := map[string]struct{ name, want string }{
		"without a name, the first that fits":  {want: "good"},
		"no other stands in for a named one":   {name: "missing", want: "and there is none"},
		"one that is being deleted is ignored": {name: "deleted", want: "and there is none"},
		"the version must be in the range":     {name: "old", want: `at a version >=1.1.0, and "old" has 1.0.0`},
		"it must be ready":                     {name: "starting", want: `and "starting" is not ready`},
		"it must be installed":                 {name: "new", want: `and "new" is not ready`},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			match, got := findRequired(candidates, required, tc.name)
			if match != nil {
				got = match.GetName()
			}
			checkEqual(t, "match or problem", tc.want, got)
		})
	}
}

func TestTrimRestartsKeepsTheNewestOfEachState(t *testing.T) {
	restarts := []v1alpha1.Restart{
		{Request: "4", State: v1alpha1.RestartFailed},
		{Request: "3", State: v1alpha1.RestartSucceeded},
		{Request: "2", State: v1alpha1.RestartFailed},
		{Request: "1", State: v1alpha1.RestartSucceeded},
	}
	got := trimRestarts(restarts, v1alpha1.Restarts{KeepFailed: new(int32(1))})
	checkEqual(t, "restarts", []v1alpha1.Restart{restarts[0], restarts[1], restarts[3]}, got)
}

func TestSameWatches(t *testing.T) {
	cases := map[string]struct {
		overlay string
		want    bool
	}{
		"a new version with the same kinds": {overlay: webApp, want: true},
		"other kinds of children":           {overlay: ""},
		"a ConfigMap to watch":              {overlay: webApp + "config: {name: settings}"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			got := sameWatches(newCatalog(t, webApp, "1.0.0"), newCatalog(t, tc.overlay, "2.0.0"), "bindery")
			checkEqual(t, "same", tc.want, got)
		})
	}
}
