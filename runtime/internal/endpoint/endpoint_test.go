package endpoint

import (
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"github.com/kcp-dev/logicalcluster/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

var virtualWorkspace = Address{URL: fakekcp.EndpointURL + "/", Export: fakekcp.Export}

func open(t *testing.T, kcp *fakekcp.Server, shared Shared, address Address) *Endpoint {
	t.Helper()
	shared.Config = kcp.Config()
	shared.Scheme = fakekcp.Scheme
	e, err := Open(t.Context(), shared, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	return e
}

func TestOneClientReachesEachClusterAndNoneByDefault(t *testing.T) {
	kcp := fakekcp.New(t)
	e := open(t, kcp, Shared{}, virtualWorkspace)
	fakekcp.ExpectError(t, e.Client.Create(WithCluster(t.Context(), "a"), fakekcp.NewWidget("in-a", "")), "")
	fakekcp.ExpectError(t, e.Client.Create(WithCluster(t.Context(), "b"), fakekcp.NewWidget("in-b", "")), "")
	fakekcp.ExpectError(t, e.Client.Create(t.Context(), fakekcp.NewWidget("nowhere", "")), "names no logical cluster")

	want := []string{
		"POST /services/apiexport/one/clusters/a/apis/example.com/v1/namespaces/default/widgets?",
		"POST /services/apiexport/one/clusters/b/apis/example.com/v1/namespaces/default/widgets?",
	}
	if diff := cmp.Diff(want, kcp.Requests("POST")); diff != "" {
		t.Error(diff)
	}
}

func TestSecretsAreCachedOnlyOnRequest(t *testing.T) {
	secrets := cache.Kind{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Secret")}
	byLabel := map[schema.GroupKind]cache.Rule{secrets.GroupKind(): {Labels: "a=b"}}
	for reason, c := range map[string]struct {
		address Address
		rules   map[schema.GroupKind]cache.Rule
		watched bool
		want    cache.Rule
	}{
		"by default they are not":        {address: virtualWorkspace, want: cache.Rule{Never: true}},
		"a watch has cached them anyway": {address: virtualWorkspace, watched: true},
		"a rule decides":                 {address: virtualWorkspace, rules: byLabel, want: cache.Rule{Labels: "a=b"}},
		"rules do not apply to other servers": {
			address: Address{URL: fakekcp.URL, SingleCluster: "x"},
			rules:   byLabel,
			want:    cache.Rule{Never: true},
		},
	} {
		t.Run(reason, func(t *testing.T) {
			e := open(t, fakekcp.New(t), Shared{CacheLimits: cache.Limits{Rules: c.rules}}, c.address)
			if c.watched {
				_, err := e.Informers.GetOrStart(secrets)
				fakekcp.ExpectError(t, err, "")
			}
			if diff := cmp.Diff(c.want, e.CacheRule(secrets)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestRESTMappingAsksDiscoveryOnce(t *testing.T) {
	kcp := fakekcp.New(t)
	e := open(t, kcp, Shared{}, virtualWorkspace)
	for range 3 {
		mapping, err := e.RESTMapping(t.Context(), fakekcp.WidgetKind)
		if err != nil || mapping.Resource.Resource != "widgets" {
			t.Fatalf("got %v, %v", mapping, err)
		}
	}
	if requests := kcp.Requests("example.com/v1"); len(requests) != 1 {
		t.Errorf("got the requests %q", requests)
	}
}

func newEvent(cluster logicalcluster.Name, name string, log *fakekcp.Journal) Event {
	involved := corev1.ObjectReference{Kind: "Widget", Namespace: "default", Name: "w"}
	event := &corev1.Event{ObjectMeta: fakekcp.Named(name), InvolvedObject: involved, Reason: "Same", Count: 1}
	return Event{Event: event, Cluster: cluster, Log: log.Logger()}
}

func TestRepeatedEventsAreCountedWithinATenantOnly(t *testing.T) {
	for reason, c := range map[string]struct {
		keepAll bool
		wantInA []string
	}{
		"a repeat raises the count of the first Event": {wantInA: []string{"first"}},
		"KeepAllEvents writes each":                    {keepAll: true, wantInA: []string{"first", "second"}},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				kcp, log := fakekcp.New(t), &fakekcp.Journal{}
				e := open(t, kcp, Shared{KeepAllEvents: c.keepAll}, virtualWorkspace)
				e.RecordEvent(newEvent("a", "first", log))
				e.RecordEvent(newEvent("a", "second", log))
				e.RecordEvent(newEvent("b", "third", log))
				log.Expect(t)
				got := [][]string{kcp.Names("a", "events"), kcp.Names("b", "events")}
				if diff := cmp.Diff([][]string{c.wantInA, {"third"}}, got); diff != "" {
					t.Error(diff)
				}
			})
		})
	}
}

func TestEventsThatCannotBeWrittenAreLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp, log := fakekcp.New(t), &fakekcp.Journal{}
		e := open(t, kcp, Shared{}, virtualWorkspace)
		kcp.Fail(http.StatusForbidden, "/clusters/denied/")
		e.RecordEvent(newEvent("denied", "e", log))
		e.events.addPending("flooding", maxPendingEventsPerTenant)
		e.RecordEvent(newEvent("flooding", "e", log))
		e.RecordEvent(newEvent("quiet", "e", log))
		synctest.Wait()

		if log.Count("notStored") != 2 || log.Count("too many events") != 1 {
			t.Errorf("%d Events were logged, want the denied one and the one over the limit", log.Count("notStored"))
		}
		if len(kcp.Names("quiet", "events")) != 1 {
			t.Error("another tenant's Event was lost")
		}
	})
}
