package subject

import (
	"context"
	"errors"

	"github.com/kcp-dev/multicluster-provider/apiexport"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcbuilder "sigs.k8s.io/multicluster-runtime/pkg/builder"
	mccontroller "sigs.k8s.io/multicluster-runtime/pkg/controller"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/bench/api"
)

func (r *run) stock(ctx context.Context) error {
	scheme := kcpclient.NewScheme()
	if err := api.AddToScheme(scheme); err != nil {
		return err
	}
	provider, err := apiexport.New(r.config, api.Export, apiexport.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	mgr, err := mcmanager.New(r.config, provider, manager.Options{Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	return r.plainController(ctx, mgr)
}

func (r *run) bindery() (*runtime.Manager, error) {
	config := runtime.Config{Rest: r.config, Log: r.log, AddToScheme: []func(*kruntime.Scheme) error{api.AddToScheme}}
	if r.Subject == Split {
		config.LeaderElection = &runtime.LeaderElection{ReplicaCount: replicas, SplitCache: true}
	}
	m, err := runtime.NewManager(config)
	if err != nil {
		return nil, err
	}
	return m, m.Serve(api.Export)
}

func (r *run) builder(ctx context.Context) error {
	m, err := r.bindery()
	if err != nil {
		return err
	}
	return r.plainController(ctx, m.Multicluster())
}

// plainController is the same code on the stock stack and on Bindery.
func (r *run) plainController(ctx context.Context, mgr mcmanager.Manager) error {
	builder := mcbuilder.ControllerManagedBy(mgr).For(&api.Widget{}).WithOptions(mccontroller.Options{MaxConcurrentReconciles: workers})
	if r.Write {
		builder = builder.Owns(&corev1.ConfigMap{})
	}
	err := builder.Complete(mcreconcile.Func(func(ctx context.Context, req mcreconcile.Request) (reconcile.Result, error) {
		cluster, err := mgr.GetCluster(ctx, req.ClusterName)
		if err != nil {
			return reconcile.Result{}, err
		}
		c, w := cluster.GetClient(), &api.Widget{}
		if err := c.Get(ctx, req.NamespacedName, w); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		if !r.Write || w.Status.Stamp == stampOf(w) {
			r.reconciled(w)
			return reconcile.Result{}, nil
		}
		if err := writeChild(ctx, c, w); err != nil {
			return reconcile.Result{}, err
		}
		patch := client.MergeFrom(w.DeepCopy())
		w.Status.Stamp = stampOf(w)
		return reconcile.Result{}, c.Status().Patch(ctx, w, patch)
	}))
	if err != nil {
		return err
	}
	return errors.Join(mgr.Start(ctx), errors.New("the manager has stopped"))
}

func (r *run) register(ctx context.Context) error {
	m, err := r.bindery()
	if err != nil {
		return err
	}
	controller := runtime.Controller[*api.Widget]{
		Name: "widgets", Export: api.Export, Workers: workers,
		Reconcile: func(ctx context.Context, req runtime.Request[*api.Widget]) (reconcile.Result, error) {
			w := req.Object
			if !r.Write || w.Status.Stamp == stampOf(w) {
				r.reconciled(w)
				return reconcile.Result{}, nil
			}
			if err := writeChild(ctx, req.Client, w); err != nil {
				return reconcile.Result{}, err
			}
			w.Status.Stamp = stampOf(w)
			return reconcile.Result{}, nil
		},
	}
	if r.Write {
		controller.Owns = []client.Object{&corev1.ConfigMap{}}
	}
	if _, err := runtime.Register(m, controller); err != nil {
		return err
	}
	return m.Start(ctx)
}

func (r *run) registerUnstructured(ctx context.Context) error {
	m, err := r.bindery()
	if err != nil {
		return err
	}
	_, err = runtime.Register(m, runtime.Controller[*unstructured.Unstructured]{
		Name:      "widgets",
		Export:    api.Export,
		Kind:      api.GroupVersion.WithKind("Widget"),
		Workers:   workers,
		SkipReady: true,
		Reconcile: func(_ context.Context, req runtime.Request[*unstructured.Unstructured]) (reconcile.Result, error) {
			r.reconciledUnstructured(req.Object)
			return reconcile.Result{}, nil
		},
	})
	if err != nil {
		return err
	}
	return m.Start(ctx)
}
