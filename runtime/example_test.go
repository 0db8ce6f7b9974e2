package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcbuilder "sigs.k8s.io/multicluster-runtime/pkg/builder"
	mccontroller "sigs.k8s.io/multicluster-runtime/pkg/controller"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/docs/examples/passwords/v1alpha1"
	"github.com/bindery-kcp/bindery/runtime"
)

type request = runtime.Request[*v1alpha1.Password]

func succeed(context.Context, request) (reconcile.Result, error) { return reconcile.Result{}, nil }

// exampleManager sends no request until it is started.
func exampleManager() *runtime.Manager {
	m, err := runtime.NewManager(runtime.Config{
		Rest:        &rest.Config{Host: "https://kcp.example.com/clusters/root:provider"},
		AddToScheme: []func(*kruntime.Scheme) error{v1alpha1.AddToScheme},
	})
	if err != nil {
		log.Fatal(err)
	}
	return m
}

func ExampleNewManager() {
	m, err := runtime.NewManager(runtime.Config{
		Rest:            &rest.Config{Host: "https://kcp.example.com"},
		ExportWorkspace: "root:provider",
		LeaderElection:  &runtime.LeaderElection{},
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := m.Serve("passwords"); err != nil {
		log.Fatal(err)
	}
	// m.Start(ctx) would serve until ctx ends.
	fmt.Println(m.Ready())
	// Output: the manager has not been started
}

func ExampleRegister() {
	m := exampleManager()
	controller := runtime.Controller[*v1alpha1.Password]{
		Name: "passwords", Export: "passwords",
		Owns: []client.Object{&corev1.Secret{}}, Prune: true,
		// A change of the provider's policy reconciles every Password of every tenant.
		Watches:   []runtime.Watch{{Object: &corev1.ConfigMap{}, ProviderWorkspace: true}},
		Reconcile: succeed,
	}
	for range 2 {
		_, err := runtime.Register(m, controller)
		fmt.Println(err)
	}
	// Output:
	// <nil>
	// controller "passwords": the manager has a controller of that name; choose another, or stop that one first
}

// A Request that is built by hand around a fake client is how a reconciler is unit tested.
func ExampleRequest_Apply() {
	ctx, scheme := context.Background(), exampleManager().ProviderClient().Scheme()
	req := request{
		Client: fake.NewClientBuilder().WithScheme(scheme).Build(),
		Object: &v1alpha1.Password{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "db", UID: "1"}},
	}
	for _, data := range []map[string]string{{"host": "a", "port": "1"}, {"host": "b"}, {"host": "b"}} {
		child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Data: data}
		if err := req.Apply(ctx, child); err != nil {
			log.Fatal(err)
		}
		fmt.Println("version", child.ResourceVersion, child.Data)
	}
	// Output:
	// version 1 map[host:a port:1]
	// version 2 map[host:b]
	// version 2 map[host:b]
}

func ExampleRequest_ApplyIn() {
	req := request{
		Object:   &v1alpha1.Password{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "db"}},
		Backends: map[string]runtime.Backend{"compute": {Client: fake.NewClientBuilder().Build(), Namespace: "tenant-1"}},
	}
	child := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: req.Object.Name}}
	if err := req.ApplyIn(context.Background(), "compute", child); err != nil {
		log.Fatal(err)
	}
	fmt.Println(client.ObjectKeyFromObject(child))
	// Output: tenant-1/db
}

func ExampleStalledError() {
	var err error = runtime.StalledError{Reason: "NoSuchRegion", Message: "Choose east or west", Err: errors.New("the cloud answered 404")}
	// The tenant reads the Message, and the log has all of it.
	fmt.Println(err)
	// Output: Choose east or west: the cloud answered 404
}

func ExampleManager_AddTenantHook() {
	err := exampleManager().AddTenantHook(runtime.TenantHook{
		Name: "accounts", Export: "passwords",
		Joined: func(_ context.Context, req runtime.TenantRequest) error {
			log.Println("opening an account for", req.Tenant.Cluster)
			return nil
		},
		Left: func(_ context.Context, t runtime.Tenant) error {
			log.Println("closing the account of", t.Cluster)
			return nil
		},
	})
	fmt.Println(err)
	// Output: <nil>
}

func ExampleManager_AddTask() {
	m := exampleManager()
	err := m.AddTask(runtime.Task{Name: "licence", When: runtime.BeforeStart, Run: func(context.Context) error {
		return errors.New("it has expired")
	}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.Start(context.Background()))
	// Output: check "licence": it has expired
}

func ExampleRegisterWebhook() {
	err := runtime.RegisterWebhook(exampleManager(), runtime.Webhook[*v1alpha1.Password]{
		Name: "passwords", Export: "passwords",
		Validate: func(_ context.Context, req request, _ *v1alpha1.Password) error {
			if strings.HasPrefix(req.Tenant.Path.String(), "root:bank:") && req.Object.Spec.Length < 32 {
				return runtime.StalledError{Message: "A password here needs 32 characters."}
			}
			return nil
		},
	})
	fmt.Println(err)
	// Output: webhook "passwords": the manager has no webhook server; set Config.Webhooks, or pass --webhook-cert-dir and --webhook-url
}

func ExampleManager_Multicluster() {
	m := exampleManager()
	err := mcbuilder.ControllerManagedBy(m.Multicluster()).
		For(&v1alpha1.Password{}, mcbuilder.WithClusterFilter(runtime.OnlyExports("passwords"))).
		WithOptions(mccontroller.Options{NewQueue: runtime.NewQueue[mcreconcile.Request], SkipNameValidation: new(true)}).
		Complete(mcreconcile.Func(func(_ context.Context, req mcreconcile.Request) (reconcile.Result, error) {
			tenant, _ := m.TenantByName(req.ClusterName)
			log.Println("reconciling", req.Name, "in", tenant.Path)
			return reconcile.Result{}, nil
		}))
	fmt.Println(errors.Join(err, m.Serve("passwords")))
	// Output: <nil>
}
