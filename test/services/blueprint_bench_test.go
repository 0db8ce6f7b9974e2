package services

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	goruntime "runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/providers/blueprint"
	"github.com/bindery-kcp/bindery/runtime"
)

type greetingRequest = runtime.Request[*unstructured.Unstructured]

// greetingController is the sample Blueprint as a controller: the same child and status field, and nothing else.
func greetingController() runtime.Controller[*unstructured.Unstructured] {
	return runtime.Controller[*unstructured.Unstructured]{
		Name:   "greetings",
		Export: "greetings",
		Kind:   greetingKind,
		Owns:   []client.Object{&corev1.ConfigMap{}},
		Prune:  true,
		Reconcile: func(ctx context.Context, req greetingRequest) (reconcile.Result, error) {
			who, _, _ := unstructured.NestedString(req.Object.Object, "spec", "who")
			card := &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Name: req.Object.GetName()},
				Data:       map[string]string{"text": "Hello, " + who, "workspace": req.Tenant.Path.String()},
			}
			if err := req.Apply(ctx, card); err != nil {
				return reconcile.Result{}, err
			}
			return reconcile.Result{}, unstructured.SetNestedField(req.Object.Object, card.Data["text"], "status", "text")
		},
	}
}

func greetInGo(m *runtime.Manager) error {
	_, err := runtime.Register(m, greetingController())
	return err
}

// greetInGoWithFinalizer sends as many writes as a Blueprint, which needs a finalizer to delete its children in order.
func greetInGoWithFinalizer(m *runtime.Manager) error {
	controller := greetingController()
	controller.Finalize = func(context.Context, greetingRequest) (reconcile.Result, error) { return reconcile.Result{}, nil }
	_, err := runtime.Register(m, controller)
	return err
}

var greetingKind = schema.GroupVersionKind{Group: "demo.example.com", Version: "v1", Kind: "Greeting"}

// A rig is a provider workspace whose manager runs in this process. kcp runs in another, so it is not measured.
type rig struct {
	*testing.B
	provider    *kcptest.Workspace
	addToScheme []func(*kruntime.Scheme) error
	backends    map[string]*rest.Config
	writes      atomic.Int64
}

func newRig(b *testing.B) *rig {
	r := &rig{B: b, provider: kcptest.Shared(b).Workspace(b), addToScheme: blueprint.Provider().AddToScheme}
	must(b, publish.Install(b.Context(), r.provider.Config, blueprint.Provider().CRDs...))
	return r
}

func setup(m *runtime.Manager) error { return blueprint.Provider().Setup(context.Background(), m) }

func (r *rig) start(setup func(*runtime.Manager) error) (m *runtime.Manager, stop func()) {
	m, err := runtime.NewManager(runtime.Config{
		Rest:        counted(r.provider.Config, &r.writes),
		AddToScheme: r.addToScheme,
		Backends:    r.backends,
		Log:         slog.New(slog.DiscardHandler),
	})
	must(r, err)
	must(r, setup(m))
	return m, kcptest.Run(r, m)
}

// offer returns the export of a copy of the sample.
func (r *rig) offer(name, group string) *kcptest.Export {
	var b v1alpha1.Blueprint
	admin := r.provider.Client(r, v1alpha1.AddToScheme)
	must(r, yaml.Unmarshal([]byte(file(r, sampleBlueprint, "name: greetings", "name: "+name, "demo.", group+".")), &b))
	must(r, admin.Create(r.Context(), &b))
	kcptest.Eventually(r, func() error {
		if err := admin.Get(r.Context(), client.ObjectKeyFromObject(&b), &b); err != nil || b.Status.Version != "" {
			return err
		}
		return fmt.Errorf("%v", b.Status)
	})
	return &kcptest.Export{Name: name, Provider: r.provider}
}

func (r *rig) greet(tenant client.Client, group string, n int) {
	for i := range n {
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(schema.GroupVersionKind{Group: group + ".example.com", Version: "v1", Kind: "Greeting"})
		obj.SetNamespace(metav1.NamespaceDefault)
		obj.SetName(fmt.Sprint(group, "-", i))
		must(r, tenant.Create(r.Context(), obj))
	}
}

// successes counts the reconciles of instances in this process.
func (r *rig) successes() (n float64) {
	families, err := metrics.Registry.Gather()
	must(r, err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if labels := m.GetLabel(); family.GetName() == "bindery_reconciles_total" && labels[1].GetValue() != "" && labels[2].GetValue() == "success" {
				n += m.GetCounter().GetValue()
			}
		}
	}
	return n
}

// settle runs a manager until it has reconciled n objects and has then been still for a second, and returns the CPU that this took.
func (r *rig) settle(setup func(*runtime.Manager) error, n int) (cpu time.Duration, stop func()) {
	used := func() time.Duration {
		var usage syscall.Rusage
		must(r, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	goruntime.GC()
	first, began := r.successes(), used()
	_, stop = r.start(setup)
	kcptest.Eventually(r, func() error {
		last := r.successes()
		// Done means that every instance was reconciled, and then none for a second.
		if time.Sleep(time.Second); last < first+float64(n) || r.successes() > last {
			return errors.New("it is still at work")
		}
		return nil
	})
	return used() - began, stop
}

// BenchmarkGreetings reports the CPU for installing an instance, and for finding it unchanged at a start.
func BenchmarkGreetings(b *testing.B) {
	const instances = 500
	for _, subject := range []struct {
		name  string
		setup func(*runtime.Manager) error
	}{{"Go", greetInGo}, {"GoWithFinalizer", greetInGoWithFinalizer}, {"Blueprint", setup}} {
		b.Run(subject.name, func(b *testing.B) {
			r := newRig(b)
			_, stop := r.start(setup)
			export := r.offer("greetings", "demo")
			stop()
			r.greet(export.Tenant(b).Client(b), "demo", instances)
			install, stop := r.settle(subject.setup, instances)
			stop()
			writes := r.writes.Load()
			unchanged, _ := r.settle(subject.setup, instances)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(install.Seconds()*1e3/instances, "CPU-ms/install")
			b.ReportMetric(unchanged.Seconds()*1e3/instances, "CPU-ms/unchanged")
			b.ReportMetric(float64(r.writes.Load()-writes), "writes-unchanged")
		})
	}
}

// BenchmarkFiftyBlueprints reports what each adds to a process, with a tenant and an instance.
func BenchmarkFiftyBlueprints(b *testing.B) {
	const blueprints = 50
	weigh := func() (megabytes, goroutines float64) {
		var stats goruntime.MemStats
		goruntime.GC()
		goruntime.GC()
		goruntime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc+stats.StackInuse) / 1e6, float64(goruntime.NumGoroutine())
	}
	r, tenant := newRig(b), kcptest.Shared(b).Workspace(b)
	m, stop := r.start(setup)
	kcptest.Eventually(b, m.Ready)
	memory, goroutines := weigh()
	var group errgroup.Group
	group.SetLimit(10)
	for i := range blueprints {
		export := r.offer(fmt.Sprint("greetings-", i), fmt.Sprint("demo", i))
		group.Go(func() error {
			return binding.Bind(b.Context(), tenant.Config, binding.Ref{Path: r.provider.Path, Name: export.Name})
		})
	}
	must(b, group.Wait())
	stop()
	for i := range blueprints {
		r.greet(tenant.Client(b), fmt.Sprint("demo", i), 1)
	}
	r.settle(setup, blueprints)
	moreMemory, moreGoroutines := weigh()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((moreMemory-memory)/blueprints, "MB/blueprint")
	b.ReportMetric((moreGoroutines-goroutines)/blueprints, "goroutines/blueprint")
}
