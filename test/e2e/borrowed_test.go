package e2e

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// gadgetsIn is for one test alone to bind, since kcp keeps one informer for a resource, whoever exports it.
func gadgetsIn(group string) (export publish.Export, kind func(name string) *unstructured.Unstructured) {
	export = gadgets()
	export.CRDs[0].Name, export.CRDs[0].Spec.Group = "gadgets."+group, group
	return export, func(name string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"apiVersion": group + "/v1", "kind": name}}
	}
}

// readerOf owns and prunes Gadgets, and reads one for the widget that is named "reader".
func readerOf(kind func(string) *unstructured.Unstructured) widgetController {
	return widgetController{Owns: []client.Object{kind("Gadget")}, Prune: true, Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
		if req.Object.Name != "reader" {
			return reconcile.Result{}, nil
		}
		err := req.Client.Get(ctx, client.ObjectKey{Name: "late"}, kind("Gadget"))
		if apierrors.IsNotFound(err) {
			req.Object.Status.Echo = "none"
			return reconcile.Result{}, nil
		}
		return reconcile.Result{}, err
	}}
}

// kcpRelease is for behaviour that no API gives away. kcp reports itself as v1.31.0+kcp-v0.26.0.
func kcpRelease(t *testing.T, cfg *rest.Config) *utilversion.Version {
	t.Helper()
	dc, err := discovery.NewDiscoveryClientForConfig(cfg)
	must(t, err)
	info, err := dc.ServerVersion()
	must(t, err)
	_, name, _ := strings.Cut(info.GitVersion, "+kcp-")
	release, err := utilversion.ParseGeneric(name)
	if err != nil {
		t.Fatalf("the server's version %q names no kcp release: %v", info.GitVersion, err)
	}
	return release
}

func TestClaimOnAKindThatNobodyBindsHoldsUpNothing(t *testing.T) {
	const group = "unbound.bindery.dev"
	provider := newProvider(t)
	other, kind := gadgetsIn(group)
	required := provider.Publish(t, other)
	export := provider.Publish(t, widgets(publish.Claim{Group: group, Resource: "gadgets"}))
	tenant := userOf(t, kcptest.Shared(t).Workspace(t))
	bind := func() program.Outcome {
		return program.RunAs(t, tenant.Config, "bind", provider.Path.String()+":widgets", "--accept-claims")
	}
	// v0.32 applies the claim by itself, a few seconds after it is accepted. Older releases wait for somebody to bind the kind.
	appliesAlone := kcpRelease(t, tenant.Config).AtLeast(utilversion.MajorMinor(0, 32))
	first := bind()
	must(t, first.Is(0, "is bound"))
	if !appliesAlone {
		must(t, first.Is(0, "The claim on gadgets."+group+" is not in force"))
	}

	r := startRig(t, export.Credentials(t))
	var seen journal
	watching := readerOf(kind)
	watching.Watches = []runtime.Watch{{Object: kind("Gadget"), Map: func(_ context.Context, req runtime.Request[client.Object]) ([]runtime.Target, error) {
		seen.add(req.Object.GetName())
		return nil, nil
	}}}
	r.register(t, watching)
	tenant.awaitReady(tenant.widget("w", ""), "Reconciled")
	reader := tenant.widget("reader", "")
	if appliesAlone {
		tenant.await(reader, func() error { return same(reader.Status.Echo, "none") })
	} else {
		must(t, contains(tenant.awaitReady(reader, "ClaimNotAccepted").Message, "bind the export"))
	}
	kcptest.Eventually(t, r.Ready)
	all := &unstructured.UnstructuredList{Object: kind("GadgetList").Object}
	owners, err := r.List(t.Context(), "widgets", all)
	must(t, errors.Join(err, same(len(owners), 0), same(r.logs.containing("ERROR"), nil)))
	must(t, program.RunAs(t, export.Credentials(t), "release", "--export=widgets", "--dry-run").Is(0))

	tenant.Bind(t, required)
	again := bind()
	must(t, errors.Join(again.Is(0), same(again.Stdout, "Export "+provider.Path.String()+":widgets is bound in "+tenant.Path.String()+"\n")))
	tenant.awaitReady(reader, "Reconciled")
	late := kind("Gadget")
	late.SetName("late")
	tenant.create(late)
	seen.await(t, "late", 1)
	kcptest.Eventually(t, func() error {
		owners, err := r.List(t.Context(), "widgets", all)
		return errors.Join(err, same(len(owners), 1))
	})
}

func TestClaimedKindIsEmptyWhileOnlyItsNamesakeIsBound(t *testing.T) {
	const group = "namesake.bindery.dev"
	provider := newProvider(t)
	other, kind := gadgetsIn(group)
	// Binding a kind of the same name is enough for kcp to put the claim in force, but not to serve the claimed one.
	kcptest.Shared(t).Workspace(t).Publish(t, other).Tenant(t)
	provider.Publish(t, other)
	export := provider.Publish(t, widgets(publish.Claim{Group: group, Resource: "gadgets"}))
	tenant := userOf(t, export.Tenant(t))

	r := startRig(t, export.Credentials(t))
	r.register(t, readerOf(kind))
	reader := tenant.widget("reader", "")
	tenant.await(reader, func() error { return same(reader.Status.Echo, "none") })
	kcptest.Eventually(t, r.Ready)
}

func TestChildOfAClaimedKindIsPrunedWhileItsWatchIsNotFound(t *testing.T) {
	const group = "withdrawn.bindery.dev"
	provider := newProvider(t)
	other, kind := gadgetsIn(group)
	other.CRDs[0].Spec.Scope = apiextensionsv1.NamespaceScoped
	required := provider.Publish(t, other)
	export := provider.Publish(t, widgets(publish.Claim{Group: group, Resource: "gadgets"}))
	home := required.Tenant(t)
	home.Bind(t, export)
	tenant := userOf(t, home)

	var asked journal
	served, withdraw := context.WithCancel(t.Context())
	defer withdraw()
	r := startRig(t, export.Credentials(t), func(c *runtime.Config) {
		c.Rest.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(req *http.Request) (*http.Response, error) {
				if !strings.Contains(req.URL.Path, "/clusters/*/") || !strings.HasSuffix(req.URL.Path, "/gadgets") {
					return next.RoundTrip(req)
				}
				if served.Err() != nil {
					asked.add("refused")
					return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody, Request: req}, nil
				}
				ctx, cancel := context.WithCancel(req.Context())
				context.AfterFunc(served, cancel)
				return next.RoundTrip(req.WithContext(ctx))
			})
		})
	})
	child := kind("Gadget")
	child.SetNamespace("default")
	child.SetName("child")
	r.register(t, widgetController{Owns: []client.Object{kind("Gadget")}, Prune: true, Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
		if req.Object.Spec.Value == "" {
			return reconcile.Result{}, nil
		}
		return reconcile.Result{}, req.Apply(ctx, child.DeepCopy())
	}})
	w := tenant.widget("w", "with a child")
	kcptest.Eventually(t, func() error {
		owners, err := r.List(t.Context(), "widgets", &unstructured.UnstructuredList{Object: kind("GadgetList").Object})
		return errors.Join(err, same(len(owners), 1))
	})
	withdraw()
	// The second attempt shows that the informer has taken in the first refusal.
	asked.await(t, "refused", 2)
	tenant.setValue(w, "")
	tenant.awaitGone(child.DeepCopy())
}
