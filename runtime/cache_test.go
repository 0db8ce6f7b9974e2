package runtime

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/kcp-dev/logicalcluster/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/leases"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

// largeValue makes a Widget so large that only one fits into smallCacheLimit.
var largeValue = strings.Repeat("x", 3000)

const smallCacheLimit = 5000

func expectEqual[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func clientOf(t *testing.T, m *Manager, cluster logicalcluster.Name) client.Client {
	t.Helper()
	tenants := m.Tenants(fakekcp.Export)
	c, err := m.TenantClient(tenants[slices.IndexFunc(tenants, func(tenant Tenant) bool { return tenant.Cluster == cluster })])
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func valuesOf(list *fakekcp.WidgetList) []string {
	var values []string
	for _, w := range list.Items {
		values = append(values, w.Spec.Value)
	}
	return values
}

// cachedBytes returns the metric of the Widgets by workspace.
func cachedBytes(t *testing.T) map[string]float64 {
	t.Helper()
	families, err := metrics.Registry.Gather()
	fakekcp.ExpectError(t, err, "")
	byWorkspace := map[string]float64{}
	for _, family := range families {
		if family.GetName() != "bindery_tenant_cached_bytes" {
			continue
		}
		for _, series := range family.GetMetric() {
			byWorkspace[series.GetLabel()[2].GetValue()] = series.GetGauge().GetValue()
		}
	}
	return byWorkspace
}

func TestATenantOverTheCacheLimitIsStillServedCorrectly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, kcp := newFakeManager(t, Config{TenantCacheLimit: smallCacheLimit})
		names := []string{"first", "second", "third", "fourth"}
		for _, name := range names {
			kcp.Put("a", fakekcp.NewWidget(name, largeValue))
		}
		kcp.Put("b", fakekcp.NewWidget("modest", "small"))
		fakekcp.ExpectError(t, m.IndexField(&fakekcp.Widget{}, "value", func(obj client.Object) []string {
			w, _ := obj.(*fakekcp.Widget)
			return []string{w.Spec.Value}
		}), "")
		mustRegister(t, m, Controller[*fakekcp.Widget]{Reconcile: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
			req.Object.Status.Value = fmt.Sprint(len(req.Object.Spec.Value))
			return reconcile.Result{}, nil
		}})
		start(t, m)

		bulky := clientOf(t, m, "a")
		for _, name := range names {
			w := fakekcp.NewWidget(name, "")
			fakekcp.ExpectError(t, bulky.Get(t.Context(), client.ObjectKeyFromObject(w), w), "")
			expectEqual(t, "what the reconciler saw of "+name, "3000", w.Status.Value)
			expectEqual(t, "the value of "+name, largeValue, w.Spec.Value)
		}
		var list fakekcp.WidgetList
		fakekcp.ExpectError(t, bulky.List(t.Context(), &list, client.MatchingFields{"value": largeValue}), "")
		expectEqual(t, "a list by index", slices.Repeat([]string{largeValue}, 4), valuesOf(&list))
		_, err := m.List(t.Context(), fakekcp.Export, &list)
		fakekcp.ExpectError(t, err, "")
		expectEqual(t, "a list across tenants", append(slices.Repeat([]string{largeValue}, 4), "small"), valuesOf(&list))

		fakekcp.ExpectError(t, clientOf(t, m, "b").List(t.Context(), &list), "")
		expectEqual(t, "reads for the other tenant", nil, kcp.Requests("GET", "/clusters/b/", "widgets"))
		bytes := cachedBytes(t)
		if bytes["root:a"] < 3000 || bytes["root:a"] > 2*3000 || bytes["root:b"] == 0 {
			t.Errorf("the cached bytes are %v", bytes)
		}
	})
}

func TestAnUnstructuredObjectComesOutOfTheCacheAsItWentIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, kcp := newFakeManager(t, Config{})
		stored := fakekcp.NewUndecodableWidget("w")
		stored.SetLabels(map[string]string{"tier": "gold"})
		stored.Object["spec"] = map[string]any{"whole": int64(1) << 60, "fraction": 0.5, "list": []any{nil, true, "<é>"}}
		kcp.Put("a", stored)
		kcp.Put("a", fakekcp.NewWidget("unlabelled", ""))
		kcp.Get("a", stored)
		fakekcp.ExpectError(t, m.Serve(fakekcp.Export), "")
		start(t, m)

		for range 2 {
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(fakekcp.WidgetKind.GroupVersion().WithKind("WidgetList"))
			fakekcp.ExpectError(t, clientOf(t, m, "a").List(t.Context(), list, client.MatchingLabels{"tier": "gold"}), "")
			expectEqual(t, "the list", []unstructured.Unstructured{*stored}, list.Items)
			clear(list.Items[0].Object) // This must not reach the cache.
		}
	})
}

func TestASplitCacheHoldsOnlyTheReplicasOwnTenants(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		election := &LeaderElection{ReplicaCount: 16, ReplicaIndex: leases.BucketOf("a"), SplitCache: true}
		m, kcp := newFakeManager(t, Config{LeaderElection: election})
		kcp.Put("a", fakekcp.NewWidget("w", "own"))
		kcp.Put("b", fakekcp.NewWidget("w", "foreign"))
		var calls fakekcp.Journal
		mustRegister(t, m, Controller[*fakekcp.Widget]{
			SkipReady: true,
			Reconcile: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
				calls.Addf("%s", req.Object.Spec.Value)
				return reconcile.Result{}, nil
			},
		})
		start(t, m)
		kcp.Put("b", fakekcp.NewWidget("later", "foreign"))
		fakekcp.Advance(time.Second)
		calls.Expect(t, "own")
		if bytes := cachedBytes(t); len(bytes) != 1 || bytes["root:a"] == 0 {
			t.Errorf("the cached bytes are %v", bytes)
		}

		var list fakekcp.WidgetList
		_, err := m.List(t.Context(), fakekcp.Export, &list)
		fakekcp.ExpectError(t, err, "")
		expectEqual(t, "a list across tenants", []string{"own"}, valuesOf(&list))
		fakekcp.ExpectError(t, clientOf(t, m, "b").List(t.Context(), &list), "")
		expectEqual(t, "a list of another replica's tenant", []string{"foreign", "foreign"}, valuesOf(&list))
	})
}

const childLabel = "example.com/child"

// startOwner starts a controller that applies a ConfigMap with the name and the value of each Widget.
func startOwner(t *testing.T, m *Manager, label string) (stop func()) {
	t.Helper()
	mustRegister(t, m, Controller[*fakekcp.Widget]{
		Owns:       []client.Object{&corev1.ConfigMap{}},
		ChildLabel: label,
		Prune:      true,
		Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
			child := &corev1.ConfigMap{ObjectMeta: fakekcp.Named(req.Object.Name), Data: map[string]string{"value": req.Object.Spec.Value}}
			return reconcile.Result{}, req.Apply(ctx, child)
		},
	})
	return start(t, m)
}

func TestAChildLabelKeepsOtherObjectsAwayAndIsPutBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, kcp := newFakeManager(t, Config{})
		kcp.Put("a", fakekcp.NewWidget("w", "v"))
		startOwner(t, m, childLabel)
		expectEqual(t, "requests for all tenants' ConfigMaps",
			kcp.Requests("/clusters/*/", "configmaps", "labelSelector="+childLabel), kcp.Requests("/clusters/*/", "configmaps"))

		child := &corev1.ConfigMap{ObjectMeta: fakekcp.Named("w")}
		kcp.Get("a", child)
		uid := child.UID
		child.Labels = nil
		kcp.Put("a", child)
		fakekcp.Advance(time.Second)
		kcp.Get("a", child)
		expectEqual(t, "the child's labels", map[string]string{childLabel: "true"}, child.Labels)
		expectEqual(t, "the child's UID", uid, child.UID)
	})
}

func TestAChildFromBeforeTheChildLabelIsKeptAndLabelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, kcp := newFakeManager(t, Config{})
		kcp.Put("a", fakekcp.NewWidget("w", "v"))
		startOwner(t, m, "")()
		child := &corev1.ConfigMap{ObjectMeta: fakekcp.Named("w")}
		kcp.Get("a", child)
		uid := child.UID

		upgraded, err := NewManager(m.config)
		fakekcp.ExpectError(t, err, "")
		startOwner(t, upgraded, childLabel)
		kcp.Get("a", child)
		expectEqual(t, "the child's labels", map[string]string{childLabel: "true"}, child.Labels)
		expectEqual(t, "the child's UID", uid, child.UID)
		expectEqual(t, "deletions", nil, kcp.Requests("DELETE"))
	})
}

func TestAnUnlabelledObjectInAChildsWayIsSparedAndWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, kcp := newFakeManager(t, Config{})
		widget := fakekcp.NewWidget("w", "v")
		tenantsOwn := &corev1.ConfigMap{ObjectMeta: fakekcp.Named("w")}
		kcp.Put("a", widget)
		kcp.Put("a", tenantsOwn)
		startOwner(t, m, childLabel)
		fakekcp.Advance(time.Hour)
		kcp.Get("a", widget)
		expectEqual(t, "the reason", "NameTaken", widget.Status.Conditions[0].Reason)
		expectEqual(t, "writes of ConfigMaps", 1, len(kcp.Requests("configmaps"))-len(kcp.Requests("GET", "configmaps")))

		kcp.Delete("a", tenantsOwn)
		fakekcp.Advance(6 * time.Minute)
		kcp.Get("a", widget)
		expectEqual(t, "Ready", metav1.ConditionTrue, widget.Status.Conditions[0].Status)
	})
}

func TestAChildLabelAndACacheRuleBothApply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rule := CacheRule{
			Kind:       schema.GroupKind{Kind: "ConfigMap"},
			Labels:     labels.SelectorFromSet(labels.Set{"tier": "gold"}),
			Namespaces: []string{"other"},
		}
		m, kcp := newFakeManager(t, Config{Cache: []CacheRule{rule}})
		kcp.Put("a", fakekcp.NewWidget("w", "v"))
		kcp.Put("a", &corev1.ConfigMap{ObjectMeta: fakekcp.Named("uncached")})
		var lists fakekcp.Journal
		mustRegister(t, m, Controller[*fakekcp.Widget]{
			SkipReady:  true,
			Owns:       []client.Object{&corev1.ConfigMap{}},
			ChildLabel: childLabel,
			Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
				var list corev1.ConfigMapList
				err := req.Client.List(ctx, &list, client.InNamespace("default"))
				lists.Addf("%d listed, error %v", len(list.Items), err)
				return reconcile.Result{}, nil
			},
		})
		start(t, m)
		lists.Expect(t, "1 listed, error <nil>")
		expectEqual(t, "requests for all tenants' ConfigMaps",
			kcp.Requests("/clusters/*/", "configmaps", childLabel, "gold"), kcp.Requests("/clusters/*/", "configmaps"))
	})
}
