package services

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tenancyapi "github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/docs/examples/passwords"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/manifest"
	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/providers/tenancy"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

const tenancyAPI = "tenancy.bindery.dev/v1alpha1"

// A landlord is an operator of the tenancy service. It also has the export "passwords", which claims Secrets, and the Plan "standard", which binds that.
type landlord struct {
	*operator
	// user owns the workspaces, and may bind only passwords.
	user  string
	owner *rest.Config
	plan  object
}

func newLandlord(t testing.TB) *landlord {
	t.Helper()
	l := &landlord{operator: newOperator(t, tenancy.Provider)}
	l.Publish(t, passwords.Provider().Exports[0])
	l.user = "owner-" + l.Cluster.String()
	l.owner = l.User(t, l.user, rbac.Bind("passwords")...)
	l.plan = l.apply(fmt.Sprintf(`
apiVersion: tenancy.bindery.dev/v1alpha1
kind: Plan
metadata: {name: standard}
spec:
  bindings:
  - {path: "%s", export: passwords, acceptClaims: true}
`, l.Path))
	return l
}

func (l *landlord) serve(args ...string) (stop func()) {
	_, stop = l.start(nil, append([]string{"--tenancy-kubeconfig", kcptest.Kubeconfig(l.t, l.owner), "--tenancy-repair-period=2s"}, args...)...)
	return stop
}

// grant applies what "rbac --parent" prints.
func (l *landlord) grant(parent *place) *place {
	l.t.Helper()
	printed := program.Run(l.t, "rbac", "--parent", "--user", l.user)
	objects, err := manifest.Read("rbac", strings.NewReader(printed.Stdout))
	must(l.t, errors.Join(printed.Is(0), err))
	for _, obj := range objects {
		must(l.t, parent.client.Create(l.t.Context(), obj.Unstructured))
	}
	return parent
}

func (l *landlord) parent() *place { return l.grant(l.tenant(tenancyapi.Export)) }

func (p *place) team(name, spec string) object {
	p.t.Helper()
	return p.apply(fmt.Sprintf("---\n{apiVersion: %s, kind: Tenant, metadata: {name: %s}, spec: {%s}}", tenancyAPI, name, spec))
}

func (o object) workspace() object {
	return o.object("tenancy.kcp.io/v1alpha1", "Workspace", o.GetName())
}

func (l *landlord) record(tenant object) object {
	return l.object(tenancyAPI, "WorkspaceRecord", tenant.Cluster.String()+"."+tenant.GetName())
}

// kubeconfig returns the credentials in a Tenant's Secret.
func (o object) kubeconfig() *rest.Config {
	o.t.Helper()
	secret := &corev1.Secret{}
	must(o.t, o.client.Get(o.t.Context(), client.ObjectKey{Namespace: o.get("{.status.kubeconfigSecretRef.namespace}"), Name: o.get("{.status.kubeconfigSecretRef.name}")}, secret))
	cfg, err := clientcmd.RESTConfigFromKubeConfig(secret.Data["kubeconfig"])
	must(o.t, err)
	return cfg
}

// inside returns a Tenant's workspace, through its kubeconfig.
func (o object) inside() *place { return placeOf(o.t, &kcptest.Workspace{Config: o.kubeconfig()}) }

// use lists the Secrets of the workspace at a path.
func use(t testing.TB, cfg *rest.Config, path string) error {
	t.Helper()
	cfg, _, err := kcpapi.WorkspaceConfig(cfg, path)
	must(t, err)
	c, err := kubernetes.NewForConfig(cfg)
	must(t, err)
	_, err = c.CoreV1().Secrets("").List(t.Context(), metav1.ListOptions{})
	return err
}

func awaitRefusal(t testing.TB, cfg *rest.Config, path string) {
	t.Helper()
	kcptest.Eventually(t, func() error {
		if err := use(t, cfg, path); !apierrors.IsForbidden(err) && !apierrors.IsUnauthorized(err) {
			return fmt.Errorf("in %s the credentials give %v", path, err) //nolint:errorlint // It may be nil.
		}
		return nil
	})
}
