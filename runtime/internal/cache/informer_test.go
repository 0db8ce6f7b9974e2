package cache

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	"github.com/kcp-dev/logicalcluster/v3"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

var widgets = Kind{GroupVersionKind: fakekcp.WidgetKind}

func newInformers(t *testing.T, kcp *fakekcp.Server, rule Rule) *Informers {
	t.Helper()
	return newLimitedInformers(t, kcp, Limits{Rules: map[schema.GroupKind]Rule{widgets.GroupKind(): rule}})
}

func newLimitedInformers(t *testing.T, kcp *fakekcp.Server, limits Limits) *Informers {
	t.Helper()
	pool, err := transport.NewPool(transport.Credentials{Config: kcp.Config()}, fakekcp.EndpointURL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	return NewInformers(t.Context(), InformerOptions{
		Client:     pool.REST,
		PathPrefix: "/clusters/*",
		Limits:     limits,
		Scheme:     fakekcp.Scheme,
		Log:        logr.Discard(),
		Retries:    prometheus.NewCounter(prometheus.CounterOpts{Name: "retries"}),
	})
}

func start(t *testing.T, informers *Informers, kind Kind) *Informer {
	t.Helper()
	informer, err := informers.GetOrStart(kind)
	if err != nil {
		t.Fatal(err)
	}
	synctest.Wait()
	return informer
}

// journalHandler writes each event into a journal.
type journalHandler struct{ fakekcp.Journal }

func (h *journalHandler) Handle(e Event) {
	verb := "update"
	switch {
	case e.Initial:
		verb = "initial"
	case e.Old == nil:
		verb = "add"
	case e.New == nil:
		verb = "delete"
	}
	h.Addf("%s %s", verb, e.Object().GetName())
}

func (h *journalHandler) HandleUndecodable(key client.ObjectKey) { h.Addf("undecodable %s", key.Name) }

func widgetKey(cluster logicalcluster.Name, name string) Key {
	return keyIn(cluster, fakekcp.NewWidget(name, ""))
}

func TestAHandlerSeesOnlyItsCluster(t *testing.T) {
	for _, form := range []Form{Typed, Unstructured, Metadata} {
		synctest.Test(t, func(t *testing.T) {
			kcp, h := fakekcp.New(t), &journalHandler{}
			kcp.Put("a", fakekcp.NewWidget("old", ""))
			kcp.Put("b", fakekcp.NewWidget("theirs", ""))
			informer := start(t, newInformers(t, kcp, Rule{}), Kind{GroupVersionKind: fakekcp.WidgetKind, Form: form})
			informer.Subscribe("a", h)

			kcp.Put("a", fakekcp.NewWidget("new", ""))
			kcp.Put("b", fakekcp.NewWidget("theirs", "changed"))
			kcp.Put("a", fakekcp.NewWidget("old", "changed"))
			kcp.Delete("a", fakekcp.NewWidget("new", ""))
			h.Expect(t, "initial old", "add new", "update old", "delete new")
			if got := FormOf(informer.Get(widgetKey("a", "old"))); got != form {
				t.Errorf("the object has the form %d, want %d", got, form)
			}
		})
	}
}

func TestAFailingServerDeletesNothing(t *testing.T) {
	for _, code := range []int{http.StatusForbidden, http.StatusNotFound, http.StatusServiceUnavailable} {
		synctest.Test(t, func(t *testing.T) {
			kcp, h := fakekcp.New(t), &journalHandler{}
			kcp.Put("a", fakekcp.NewWidget("stays", ""))
			kcp.Put("a", fakekcp.NewWidget("goes", ""))
			informer := start(t, newInformers(t, kcp, Rule{}), widgets)
			informer.Subscribe("a", h)
			h.ExpectInAnyOrder(t, "initial stays", "initial goes")

			restore := kcp.Fail(code, "/widgets")
			synctest.Wait()
			kcp.Delete("a", fakekcp.NewWidget("goes", ""))
			fakekcp.Advance(time.Minute)
			h.Expect(t)
			if informer.Err() == nil || informer.WaitUntilReadable(t.Context()) != nil {
				t.Errorf("with %d, the informer must report the failure and still answer reads", code)
			}

			restore()
			fakekcp.Advance(time.Minute)
			h.Expect(t, "delete goes")
			fakekcp.ExpectError(t, informer.Err(), "")
		})
	}
}

func TestAnUndecodableObjectKeepsItsLastStateAndStopsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp, h := fakekcp.New(t), &journalHandler{}
		kcp.Put("a", fakekcp.NewUndecodableWidget("bad"))
		kcp.Put("a", fakekcp.NewWidget("good", ""))
		informer := start(t, newInformers(t, kcp, Rule{}), widgets)
		informer.Subscribe("a", h)
		h.Expect(t, "initial good", "undecodable bad")

		kcp.Put("a", fakekcp.NewUndecodableWidget("good"))
		kcp.Put("a", fakekcp.NewWidget("bad", "fixed"))
		h.Expect(t, "undecodable good", "add bad")
		if item, decodeErr := informer.GetLatest(widgetKey("a", "good")); item.Object == nil || decodeErr == nil {
			t.Errorf("got %v, %v; want the last state and an error", item, decodeErr)
		}

		kcp.Delete("a", fakekcp.NewWidget("good", ""))
		h.Expect(t, "delete good")
		if keys := informer.UndecodableKeys("a"); len(keys) > 0 {
			t.Errorf("still undecodable: %v", keys)
		}
	})
}

func TestReadingAKindThatCannotBeListed(t *testing.T) {
	const discovery, objects = "example.com/v1?", "/widgets"
	for reason, c := range map[string]struct {
		code             int
		failing          string
		watched, foreign bool
		wantErr          string
	}{
		"a denied kind names the permission":          {code: 403, failing: objects, wantErr: "grant list and watch on apiexports/content"},
		"a kind that is not served names the remedy":  {code: 404, failing: discovery, wantErr: "publish its CRD, or add a claim"},
		"a watched kind that is not served is empty":  {code: 404, failing: discovery, watched: true},
		"an exported kind that answers 404 fails":     {code: 404, failing: objects, wantErr: ErrIdleShard.Error()},
		"a foreign kind that nobody binds is empty":   {code: 404, failing: objects, foreign: true},
		"a foreign kind is not empty during an error": {code: 500, failing: objects, foreign: true, wantErr: "cannot read Widget"},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				kcp := fakekcp.New(t)
				kcp.Fail(c.code, c.failing)
				informers := newInformers(t, kcp, Rule{})
				if c.foreign {
					informers.SetForeignResources([]schema.GroupResource{{Group: "example.com", Resource: "widgets"}})
				}
				informer := start(t, informers, widgets)
				if c.watched {
					informer.Subscribe("a", &journalHandler{})
				}
				fakekcp.ExpectError(t, informer.WaitUntilReadable(t.Context()), c.wantErr)
			})
		})
	}
}

func TestAReadEndsTheBackoffOfAnIdleShard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp := fakekcp.New(t)
		restore := kcp.Fail(http.StatusNotFound, "/widgets")
		informer := start(t, newInformers(t, kcp, Rule{}), widgets)
		fakekcp.Advance(time.Minute)
		restore()
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		fakekcp.ExpectError(t, informer.WaitUntilReadable(ctx), "")
	})
}

func TestARuleLimitsWhatIsCached(t *testing.T) {
	for reason, c := range map[string]struct {
		rule Rule
		want []string
	}{
		"no rule":      {want: []string{"labelled", "plain"}},
		"by label":     {rule: Rule{Labels: "tier=gold"}, want: []string{"labelled"}},
		"by namespace": {rule: Rule{Namespaces: []string{"default"}}, want: []string{"plain"}},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				kcp := fakekcp.New(t)
				kcp.Put("a", fakekcp.NewWidget("plain", ""))
				informer := start(t, newInformers(t, kcp, c.rule), widgets)
				labelled := metav1.ObjectMeta{Namespace: "other", Name: "labelled", Labels: map[string]string{"tier": "gold"}}
				kcp.Put("a", &fakekcp.Widget{ObjectMeta: labelled})
				synctest.Wait()

				var names []string
				for _, item := range informer.Select(Query{}) {
					names = append(names, item.Object.GetName())
				}
				slices.Sort(names)
				if diff := cmp.Diff(c.want, names); diff != "" {
					t.Error(diff)
				}
			})
		})
	}
}

func TestASchemaChangeRelistsExportedKindsForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp := fakekcp.New(t)
		informers := newInformers(t, kcp, Rule{})
		start(t, informers, widgets)
		start(t, informers, Kind{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ConfigMap")})
		relists := func(resource string) int {
			lists := len(kcp.Requests(resource, "limit=500")) + len(kcp.Requests(resource, "limit=100"))
			return lists - 1 // The first list is no relist.
		}

		informers.NoteSchemaChange()
		fakekcp.Advance(relistWindow + patchWindow)
		if got, want := relists("/widgets"), int(relistWindow/relistPeriod); got != want || relists("/configmaps") != 0 {
			t.Errorf("listed widgets %d more times and ConfigMaps %d, want %d and 0", got, relists("/configmaps"), want)
		}
		if !informers.SchemaChanging() {
			t.Error("the patch window has ended early")
		}
		fakekcp.Advance(relistPeriod)
		if informers.SchemaChanging() {
			t.Error("the patch window has not ended")
		}
	})
}

func TestPatchBaseIsWhatTheReaderSawBeforeARelistCorrectedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		informers := newInformers(t, fakekcp.New(t), Rule{})
		informer := start(t, informers, widgets)
		listWith := func(value string) client.Object {
			obj := fakekcp.NewWidget("w", value)
			obj.ResourceVersion = "7"
			list := informerSink{informer}.BeginList()
			list.Add(listwatch.Item[client.Object]{Object: obj})
			list.Complete()
			return obj
		}
		informers.NoteSchemaChange()
		pruned := listWith("")
		complete := listWith("the new field")

		key := widgetKey("", "w")
		if informer.Get(key) != complete {
			t.Error("the cache ignored new content at the same resource version")
		}
		if got := informers.PatchBase(widgets, key, "7"); got != pruned {
			t.Errorf("the base is %v, want the pruned object", got)
		}
		if got := informers.PatchBase(widgets, key, "6"); got != nil {
			t.Errorf("a version that the cache never had has the base %v", got)
		}
	})
}
