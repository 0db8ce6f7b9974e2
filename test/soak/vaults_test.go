package soak

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/manifest"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/providers/blueprint"
)

// Each instance of this Blueprint has a generated password in a real backend, which stands for a tenant's data.
const vaultBlueprint = `
apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata: {name: vaults}
spec:
  version: 1.0.0
  api: {group: safe.example.com, version: v1, kind: Vault}
  resources:
  - id: secret
    target: Backend
    generate: {password: {}}
    template: {apiVersion: v1, kind: Secret, metadata: {name: "${schema.metadata.name}"}}
`

// usualVaults is the number of vaults that changeVaults aims at.
const usualVaults = 12

// A vault is an instance of the Blueprint. Its name is unique among all tenants.
type vault struct {
	tenant *tenant
	name   string
	// uid and password are those that its Secret was first seen with.
	uid      types.UID
	password string
}

func (v *vault) object() *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetAPIVersion("safe.example.com/v1")
	obj.SetKind("Vault")
	obj.SetNamespace("default")
	obj.SetName(v.name)
	return obj
}

func (v *vault) create() {
	v.tenant.persist(func() error {
		return client.IgnoreAlreadyExists(v.tenant.client.Create(v.tenant.Context(), v.object()))
	})
}

func (s *soak) offerVaults() {
	backend := &kcptest.Workspace{Config: kcptest.Backend(s)}
	s.backend = backend.Client(s)
	s.backendKubeconfig = kcptest.Kubeconfig(s, backend.Config)

	s.must(publish.Install(s.Context(), s.export.Provider.Config, blueprint.Provider().CRDs...))
	objects, err := manifest.Read("vaults", strings.NewReader(vaultBlueprint))
	s.must(err)
	kcptest.Eventually(s, func() error { return s.export.Provider.Client(s).Create(s.Context(), objects[0].Unstructured) })
}

func (s *soak) vaultExport() *kcptest.Export {
	return &kcptest.Export{Name: "vaults", Provider: s.export.Provider}
}

// bindVaults has the settled tenants bind the Blueprint's export, once a replica has published that.
func (s *soak) bindVaults() {
	admin := s.export.Provider.Client(s)
	kcptest.Eventually(s, func() error {
		return admin.Get(s.Context(), client.ObjectKey{Name: "vaults"}, &apisv1alpha1.APIExportEndpointSlice{})
	})
	for _, t := range s.tenants[:3] {
		t.Bind(s, s.vaultExport())
	}
	s.createVaults(usualVaults)
}

func (s *soak) createVaults(n int) {
	for range n {
		s.createVaultIn(pick(s, s.tenants[:3]))
	}
}

func (s *soak) createVaultIn(t *tenant) {
	v := &vault{tenant: t, name: fmt.Sprint("v-", s.random.Uint64())}
	v.create()
	s.vaults = append(s.vaults, v)
}

func (s *soak) deleteVault(i int) {
	v := s.vaults[i]
	s.vaults = slices.Delete(s.vaults, i, i+1)
	v.tenant.persist(func() error { return v.tenant.client.Delete(s.Context(), v.object()) })
}

// changeVaults creates or deletes one vault. Like churn, it does not wait for any replica.
func (s *soak) changeVaults() {
	if len(s.vaults) > usualVaults {
		s.deleteVault(s.random.IntN(len(s.vaults)))
	} else {
		s.createVaults(1)
	}
	s.checkNoDataIsLost()
}

func (s *soak) secrets() map[string]corev1.Secret {
	var list corev1.SecretList
	s.must(s.backend.List(s.Context(), &list, client.HasLabels{"bindery.dev/owner"}))
	byName := map[string]corev1.Secret{}
	for _, secret := range list.Items {
		byName[secret.Name] = secret
	}
	return byName
}

// checkNoDataIsLost fails if the Secret of a vault that nobody has deleted is gone or has been replaced, or if its
// namespace is being deleted. The backend has no controller that would empty such a namespace.
func (s *soak) checkNoDataIsLost() {
	s.Helper()
	secrets := s.secrets()
	var namespaces corev1.NamespaceList
	s.must(s.backend.List(s.Context(), &namespaces, client.MatchingFields{"status.phase": string(corev1.NamespaceTerminating)}))
	if len(namespaces.Items) > 0 {
		s.Fatalf("a namespace is being deleted although no tenant has unbound: %v", namespaces.Items[0].Annotations)
	}

	for _, v := range s.vaults {
		secret := secrets[v.name]
		password := string(secret.Data["password"])
		if v.uid == "" {
			v.uid, v.password = secret.UID, password
		}
		if secret.UID != v.uid || password != v.password {
			s.Fatalf("%s: the data of %s is gone without a deletion", v.tenant.Path, v.name)
		}
	}
}

// awaitVaults waits until every vault is healthy, and has a Secret that is not held.
func (s *soak) awaitVaults() {
	s.Helper()
	for _, v := range s.vaults {
		kcptest.Eventually(s, func() error {
			obj := v.object()
			err := v.tenant.client.Get(s.Context(), client.ObjectKeyFromObject(obj), obj)
			health, _, _ := unstructured.NestedString(obj.Object, "status", "health")
			secret, exists := s.secrets()[v.name]
			if health != "Healthy" || !exists || isHeld(&secret) {
				return errors.Join(fmt.Errorf("%s: %s has the status %v and the Secret %v", v.tenant.Path, v.name, obj.Object["status"], secret.ObjectMeta), err)
			}
			return nil
		})
	}
	s.checkNoDataIsLost()
}

func isHeld(obj client.Object) bool { return obj.GetLabels()["bindery.dev/held"] != "" }

// backendHasOnlyVaults shows that the data of each deleted vault has gone with it.
func (s *soak) backendHasOnlyVaults() error {
	left := s.secrets()
	for _, v := range s.vaults {
		delete(left, v.name)
	}
	for name, secret := range left {
		return fmt.Errorf("the Secret of the deleted vault %s is left, with %v; the replicas have logged:\n%s", name, secret.ObjectMeta, s.linesAbout(name))
	}
	return nil
}

// linesAbout returns the lines that mention a name in the logs of all processes so far.
func (s *soak) linesAbout(name string) string {
	var lines strings.Builder
	for i, p := range s.processes {
		log, err := os.ReadFile(p.log)
		s.must(err)
		for line := range strings.Lines(string(log)) {
			if strings.Contains(line, name) {
				fmt.Fprintf(&lines, "process %d: %s", i, line)
			}
		}
	}
	return lines.String()
}

// restoreKCP takes kcp back to before some vaults, and one tenant's binding, existed. Their data must be held, and
// must be theirs again once they are created anew. No Widget changes meanwhile, so what is expected of those stays true.
func (s *soak) restoreKCP() {
	s.awaitVaults()
	kcptest.Eventually(s, s.backendHasOnlyVaults)
	workspace := s.server.Workspace(s)
	newcomer := &tenant{soak: s, Workspace: workspace, client: workspace.Client(s)}
	restore := s.server.Backup(s)

	kept := len(s.vaults)
	s.createVaults(4)
	newcomer.Bind(s, s.vaultExport())
	s.createVaultIn(newcomer)
	s.awaitVaults()
	restore()

	lost := s.vaults[kept:]
	for _, v := range lost {
		kcptest.Eventually(s, func() error {
			s.checkNoDataIsLost()
			secret := s.secrets()[v.name]
			namespace := &corev1.Namespace{}
			s.must(s.backend.Get(s.Context(), client.ObjectKey{Name: secret.Namespace}, namespace))
			if !isHeld(&secret) && !isHeld(namespace) {
				return fmt.Errorf("%s: the data of %s is not held", v.tenant.Path, v.name)
			}
			return nil
		})
	}
	newcomer.Bind(s, s.vaultExport())
	for _, v := range lost {
		v.create()
	}
	s.awaitVaults()
}
