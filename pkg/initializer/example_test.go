package initializer_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/pkg/initializer"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/runtime"
)

func ExampleRegister() {
	teams := initializer.Initializer{
		WorkspaceType: "team",
		Initialize: func(ctx context.Context, w initializer.Workspace) error {
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "apps"}}
			return client.IgnoreAlreadyExists(w.Client.Create(ctx, namespace))
		},
	}
	p := provider.Provider{
		Name:   "teams",
		RBAC:   teams.Rules(),
		Checks: []provider.Check{teams.Check()},
		Setup:  func(_ context.Context, m *runtime.Manager) error { return initializer.Register(m, teams) },
	}
	// cli.Main(p) would serve it.
	fmt.Println(p.RBAC[0].Verbs, p.RBAC[0].ResourceNames)
	fmt.Println(p.Checks[0].Name)
	// Output:
	// [get list watch initialize] [team]
	// no workspace of the type team is stuck
}
