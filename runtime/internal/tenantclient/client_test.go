package tenantclient

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/kcp-dev/logicalcluster/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
	"github.com/bindery-kcp/bindery/runtime/internal/test/faketenant"
)

func namesOf(list *fakekcp.WidgetList) []string {
	var names []string
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names
}

var widgetKey = client.ObjectKey{Namespace: "default", Name: "w"}

// calls holds one call of each kind, on a Widget named "w" that exists.
var calls = map[string]struct {
	isWrite bool
	do      func(context.Context, *tenant.Tenant) error
}{
	"cached get": {do: func(ctx context.Context, t *tenant.Tenant) error {
		return New(t).Get(ctx, widgetKey, &fakekcp.Widget{})
	}},
	"cached list": {do: func(ctx context.Context, t *tenant.Tenant) error { return New(t).List(ctx, &fakekcp.WidgetList{}) }},
	"live get": {do: func(ctx context.Context, t *tenant.Tenant) error {
		return APIReader(t).Get(ctx, widgetKey, &fakekcp.Widget{})
	}},
	"live list": {do: func(ctx context.Context, t *tenant.Tenant) error {
		return APIReader(t).List(ctx, &fakekcp.WidgetList{})
	}},
	"create": {isWrite: true, do: func(ctx context.Context, t *tenant.Tenant) error {
		return New(t).Create(ctx, fakekcp.NewWidget("new", ""))
	}},
	"update": {isWrite: true, do: func(ctx context.Context, t *tenant.Tenant) error {
		return New(t).Update(ctx, fakekcp.NewWidget("w", "changed"))
	}},
	"patch": {isWrite: true, do: func(ctx context.Context, t *tenant.Tenant) error {
		return New(t).Patch(ctx, fakekcp.NewWidget("w", "changed"), client.Merge)
	}},
	"delete": {isWrite: true, do: func(ctx context.Context, t *tenant.Tenant) error {
		return New(t).Delete(ctx, fakekcp.NewWidget("w", ""))
	}},
	"status update": {isWrite: true, do: func(ctx context.Context, t *tenant.Tenant) error {
		return New(t).Status().Update(ctx, fakekcp.NewWidget("w", ""))
	}},
	"status patch": {isWrite: true, do: func(ctx context.Context, t *tenant.Tenant) error {
		return New(t).Status().Patch(ctx, fakekcp.NewWidget("w", ""), client.Merge)
	}},
}

func TestA404ForTheWholeKindIsNotAMissingObject(t *testing.T) {
	for _, name := range []string{"live get", "update", "patch", "delete", "status update", "status patch"} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				env := faketenant.New(t)
				engaged := env.Engage("a")
				if err := calls[name].do(t.Context(), engaged); !apierrors.IsNotFound(err) {
					t.Errorf("for a missing object: %v", err)
				}
				env.Server.Put("a", fakekcp.NewWidget("w", ""))
				env.Server.Fail(http.StatusNotFound, "/widgets")
				if err := calls[name].do(t.Context(), engaged); !apierrors.IsServiceUnavailable(err) {
					t.Errorf("while the kind is not served: %v", err)
				}
			})
		})
	}
}

func TestReadsBypassACacheThatMayHaveTheWrongSchema(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := faketenant.New(t)
		c := New(env.Engage("a"))
		env.Server.Put("a", fakekcp.NewWidget("w", "new field"))
		pruned := &fakekcp.Widget{}
		fakekcp.ExpectError(t, c.Get(t.Context(), widgetKey, pruned), "")
		pruned.Spec.Value = ""
		informers := env.Endpoint.Informers
		informers.Get(cache.Kind{GroupVersionKind: fakekcp.WidgetKind}).Put(pruned, nil, cache.FromWatch)
		informers.SetExportSchemas([]string{"v2.widgets.example.com"})
		informers.SetBindingsDisagree(true)

		widget, list := &fakekcp.Widget{}, &fakekcp.WidgetList{}
		fakekcp.ExpectError(t, c.Get(t.Context(), widgetKey, widget), "")
		fakekcp.ExpectError(t, c.List(t.Context(), list), "")
		if widget.Spec.Value != "new field" || len(list.Items) != 1 || list.Items[0].Spec.Value != "new field" {
			t.Errorf("got %+v and %+v", widget.Spec, list.Items)
		}
	})
}

func TestEveryCallIsChecked(t *testing.T) {
	const disengaged, rejected = "no longer served", "is not accepted"
	for reason, c := range map[string]struct {
		change                    func(*faketenant.Env)
		wantReadErr, wantWriteErr string
	}{
		"an engaged tenant":   {change: func(*faketenant.Env) {}},
		"a disengaged tenant": {change: func(env *faketenant.Env) { env.Disengage("a") }, wantReadErr: disengaged, wantWriteErr: disengaged},
		"a standby":           {change: func(env *faketenant.Env) { env.Fence.Close() }, wantWriteErr: "does not hold the Lease"},
		"a draining replica":  {change: func(env *faketenant.Env) { env.Fence.Drain(time.Minute) }},
		"a claim that is not in force": {
			change: func(env *faketenant.Env) {
				env.EngageWithGrants("a", tenant.Grants{RequestedClaims: "widgets.example.com"})
			},
			wantReadErr:  rejected,
			wantWriteErr: rejected,
		},
	} {
		for name, call := range calls {
			t.Run(reason+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					env := faketenant.New(t)
					env.Server.Put("a", fakekcp.NewWidget("w", ""))
					engaged := env.Engage("a")
					c.change(env)
					wantErr := c.wantReadErr
					if call.isWrite {
						wantErr = c.wantWriteErr
					}
					fakekcp.ExpectError(t, call.do(t.Context(), engaged), wantErr)
					if sent := env.Server.Requests("/clusters/a/"); wantErr != "" && len(sent) > 0 {
						t.Errorf("a refused call has sent %q", sent)
					}
				})
			})
		}
	}
}

func TestCachedListOptions(t *testing.T) {
	for reason, c := range map[string]struct {
		opts    []client.ListOption
		want    []string
		wantErr string
	}{
		"only the tenant's own objects, sorted": {want: []string{"gold", "plain", "elsewhere"}},
		"by namespace":                          {opts: []client.ListOption{client.InNamespace("other")}, want: []string{"elsewhere"}},
		"by label":                              {opts: []client.ListOption{client.HasLabels{"tier"}}, want: []string{"gold"}},
		"by index": {
			opts: []client.ListOption{client.MatchingFields{"value": "x"}},
			want: []string{"gold", "plain"},
		},
		"by two fields": {
			opts: []client.ListOption{client.MatchingFields{"value": "x", "metadata.name": "plain"}},
			want: []string{"plain"},
		},
		"with a limit":             {opts: []client.ListOption{client.Limit(1)}, want: []string{"gold"}},
		"a field without an index": {opts: []client.ListOption{client.MatchingFields{"spec.other": "x"}}, wantErr: "has no index"},
		"a continue token":         {opts: []client.ListOption{client.Continue("next")}, wantErr: "use APIReader"},
		"a negated field": {
			opts:    []client.ListOption{client.MatchingFieldsSelector{Selector: fields.OneTermNotEqualSelector("value", "x")}},
			wantErr: "only match fields with =",
		},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				env := faketenant.New(t)
				gold, elsewhere := fakekcp.NewWidget("gold", "x"), fakekcp.NewWidget("elsewhere", "y")
				gold.Labels = map[string]string{"tier": "gold"}
				elsewhere.Namespace = "other"
				for _, obj := range []client.Object{gold, elsewhere, fakekcp.NewWidget("plain", "x")} {
					env.Server.Put("a", obj)
				}
				env.Server.Put("b", fakekcp.NewWidget("theirs", "x"))
				cl := Cluster(env.Engage("a"))
				fakekcp.ExpectError(t, cl.GetFieldIndexer().IndexField(t.Context(), &fakekcp.Widget{}, "value", indexByValue), "")

				var list fakekcp.WidgetList
				fakekcp.ExpectError(t, cl.GetClient().List(t.Context(), &list, c.opts...), c.wantErr)
				if diff := cmp.Diff(c.want, namesOf(&list)); diff != "" {
					t.Error(diff)
				}
			})
		})
	}
}

func indexByValue(obj client.Object) []string {
	widget, _ := obj.(*fakekcp.Widget)
	return []string{widget.Spec.Value}
}

func TestAGetOutsideTheCacheRuleAsksTheServer(t *testing.T) {
	for reason, c := range map[string]struct {
		rule         cache.Rule
		wantRequests int
	}{
		"no rule":           {},
		"never cached":      {rule: cache.Rule{Never: true}, wantRequests: 1},
		"another namespace": {rule: cache.Rule{Namespaces: []string{"other"}}, wantRequests: 1},
		"other labels":      {rule: cache.Rule{Labels: "tier=gold"}, wantRequests: 1},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				rules := map[schema.GroupKind]cache.Rule{fakekcp.WidgetKind.GroupKind(): c.rule}
				env := faketenant.NewWithCacheLimits(t, cache.Limits{Rules: rules})
				env.Server.Put("a", fakekcp.NewWidget("w", ""))
				fakekcp.ExpectError(t, New(env.Engage("a")).Get(t.Context(), widgetKey, &fakekcp.Widget{}), "")
				if sent := env.Server.Requests("/clusters/a/"); len(sent) != c.wantRequests {
					t.Errorf("sent %q", sent)
				}
			})
		})
	}
}

func TestAnUpdateDuringASchemaChangeKeepsFieldsThatTheCacheLacks(t *testing.T) {
	for _, schemaIsChanging := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			env := faketenant.New(t)
			// The Go type lacks spec.added, as an object from a watch with the old schema would.
			stored := fakekcp.NewUndecodableWidget("w")
			stored.Object["spec"] = map[string]any{"value": "old", "added": "kept"}
			env.Server.Put("a", stored)
			if schemaIsChanging {
				env.Endpoint.Informers.NoteSchemaChange()
			}

			c, widget := New(env.Engage("a")), &fakekcp.Widget{}
			fakekcp.ExpectError(t, c.Get(t.Context(), widgetKey, widget), "")
			widget.Spec.Value = "new"
			fakekcp.ExpectError(t, c.Update(t.Context(), widget), "")

			want := map[string]any{"value": "new"}
			if schemaIsChanging {
				want["added"] = "kept"
			}
			env.Server.Get("a", stored)
			if diff := cmp.Diff(want, stored.Object["spec"]); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestListAcrossTenants(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := faketenant.New(t)
		for _, cluster := range []logicalcluster.Name{"a", "b", "filtered", "rejecting", "unbound"} {
			env.Server.Put(cluster, fakekcp.NewWidget("of-"+cluster.String(), ""))
		}
		want := []*tenant.Tenant{env.Engage("a"), env.Engage("b")}
		env.Engage("filtered")
		env.EngageWithGrants("rejecting", tenant.Grants{RequestedClaims: "widgets.example.com"})
		reader := CrossTenantReader{
			Endpoints: []*endpoint.Endpoint{env.Endpoint},
			Table:     env.Table,
			Scheme:    fakekcp.Scheme,
			Indexes:   env.Endpoint.Indexes,
			Filter:    tenant.Filter{Paths: func(path string) bool { return path != "root:filtered" }},
		}

		var list fakekcp.WidgetList
		owners, err := reader.List(t.Context(), &list, nil)
		if err != nil || !slices.Equal(owners, want) || !slices.Equal(namesOf(&list), []string{"of-a", "of-b"}) {
			t.Errorf("got %q of %v, %v", namesOf(&list), owners, err)
		}
		_, err = reader.List(t.Context(), &corev1.SecretList{}, nil)
		fakekcp.ExpectError(t, err, "is not cached")

		env.Server.Fail(http.StatusServiceUnavailable)
		fakekcp.Advance(time.Second)
		_, err = reader.List(t.Context(), &list, nil)
		fakekcp.ExpectError(t, err, "endpoint "+fakekcp.EndpointURL)
	})
}

func TestAnEventIsStoredOnlyWithTheClaimAndTheLease(t *testing.T) {
	for reason, c := range map[string]struct {
		claims     string
		standby    bool
		wantLogged string
	}{
		"the claim is in force": {claims: "events"},
		"there is no claim":     {wantLogged: "has no claim on events"},
		"a standby":             {claims: "events", standby: true, wantLogged: "does not hold the Lease"},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				env := faketenant.New(t)
				engaged := env.EngageWithGrants("a", tenant.Grants{RequestedClaims: c.claims, ClaimsInForce: c.claims})
				if c.standby {
					env.Fence.Close()
				}
				Cluster(engaged).GetEventRecorder("test").Eventf(fakekcp.NewWidget("w", ""), nil, "Normal", "Done", "Do", "It is done")
				synctest.Wait()
				stored, logged := len(env.Server.Names("a", "events")), env.Log.Count("It is done", c.wantLogged)
				if stored+logged != 1 || (stored == 1) != (c.wantLogged == "") {
					t.Errorf("stored %d and logged %d", stored, logged)
				}
			})
		})
	}
}
