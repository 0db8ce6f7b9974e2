package interop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	krointernal "github.com/kubernetes-sigs/kro/api/internal.kro.run/v1alpha1"
	"github.com/kubernetes-sigs/kro/pkg/controller/graphrevision"
	"github.com/kubernetes-sigs/kro/pkg/graph"
	"github.com/kubernetes-sigs/kro/pkg/graph/revisions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
)

const revision = `
metadata: {name: notes-1}
spec:
  revision: 1
  snapshot:
    name: notes
    generation: 1
    spec:
      schema: {apiVersion: v1alpha1, kind: Note, spec: {text: string}}
      resources:
      - id: card
        template: {apiVersion: v1, kind: ConfigMap, metadata: {name: card}, data: {text: "${schema.spec.FIELD}"}}`

// kro's reconciler of GraphRevisions adds a finalizer of its own, and keeps its own Ready condition.
func TestAReconcilerOfKroRunsUnchanged(t *testing.T) {
	t.Parallel()
	folder, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/kubernetes-sigs/kro").Output()
	must(t, err)
	crds := publish.MustReadCRDs(os.DirFS(filepath.Join(strings.TrimSpace(string(folder)), "helm", "crds")), "GraphRevision")

	workspace := kcptest.Shared(t).Workspace(t)
	httpClient, err := rest.HTTPClientFor(workspace.Config)
	must(t, err)
	builder, err := graph.NewBuilder(workspace.Config, httpClient)
	must(t, err)
	setup := func(_ context.Context, m *runtime.Manager) error {
		_, err := runtime.Register(m, runtime.Controller[*krointernal.GraphRevision]{
			Name:       "revisions",
			Export:     "kro",
			Predicates: []predicate.Predicate{predicate.GenerationChangedPredicate{}},
			NewReconciler: func(_ runtime.Tenant, c cluster.Cluster) reconcile.Reconciler {
				r := graphrevision.NewGraphRevisionReconciler(builder, revisions.NewRegistry(), 1, graph.RGDConfig{})
				r.Client = c.GetClient()
				return reconcile.AsReconciler(c.GetClient(), r)
			},
		})
		return err
	}
	service := workspace.Serve(t, provider.Provider{
		Name:        "kro",
		Exports:     []publish.Export{{Name: "kro", CRDs: crds}},
		AddToScheme: []func(*kruntime.Scheme) error{krointernal.AddToScheme},
		Setup:       setup,
	})

	for field, want := range map[string]string{"text": "True", "misspelt": "False"} {
		tenant := service.Tenant(t).Client(t)
		var obj krointernal.GraphRevision
		must(t, yaml.Unmarshal([]byte(strings.Replace(revision, "FIELD", field, 1)), &obj))
		must(t, tenant.Create(t.Context(), &obj))
		kcptest.Eventually(t, func() error {
			if err := tenant.Get(t.Context(), client.ObjectKeyFromObject(&obj), &obj); err != nil {
				return err
			}
			for _, c := range obj.Status.Conditions {
				if c.Type == "Ready" && string(c.Status) == want {
					return nil
				}
			}
			return fmt.Errorf("want Ready to be %s, have %+v", want, obj.Status)
		})
		if !slices.Equal(obj.Finalizers, []string{"kro.run/finalizer"}) {
			t.Errorf("the finalizers are %v", obj.Finalizers)
		}

		must(t, tenant.Delete(t.Context(), &obj))
		kcptest.Eventually(t, func() error {
			if err := tenant.Get(t.Context(), client.ObjectKeyFromObject(&obj), &obj); !apierrors.IsNotFound(err) {
				return errors.Join(errors.New("it is still there"), err)
			}
			return nil
		})
	}
}
