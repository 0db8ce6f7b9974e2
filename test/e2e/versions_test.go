package e2e

import (
	"errors"
	"regexp"
	"syscall"
	"testing"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bindery-kcp/bindery/docs/examples/passwords"
	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// inVersions gives an export's first CRD the named versions. The first of them is the storage version.
func inVersions(export publish.Export, names ...string) publish.Export {
	spec := &export.CRDs[0].Spec
	template := spec.Versions[0]
	spec.Versions = nil
	for i, name := range names {
		version := *template.DeepCopy()
		version.Name = name
		version.Storage = i == 0
		spec.Versions = append(spec.Versions, version)
	}
	return export
}

func widgetIn(version, name string) *unstructured.Unstructured {
	obj := rawWidget(name)
	obj.SetAPIVersion("test.bindery.dev/" + version)
	return obj
}

// runPublish runs the command "publish" for an export.
func runPublish(t *testing.T, provider *kcptest.Workspace, export publish.Export, flags ...string) program.Outcome {
	t.Helper()
	args := []string{"publish", "--export", export.Name, "-f", crdFile(t, export)}
	return program.RunAs(t, provider.Config, append(args, flags...)...)
}

var findingID = regexp.MustCompile(`\(ID (\S+)\)`)

// acceptFlags returns --accept for each finding that a command has printed.
func acceptFlags(outcome program.Outcome) []string {
	var flags []string
	for _, match := range findingID.FindAllStringSubmatch(outcome.Stderr, -1) {
		flags = append(flags, "--accept="+match[1])
	}
	return flags
}

func TestAVersionIsDroppedOnlyAfterAMigration(t *testing.T) {
	provider := newProvider(t)
	export := provider.Publish(t, widgets())
	a, b := userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))
	a.widget("first", "kept")
	a.widget("second", "kept")
	b.widget("first", "kept")
	onlyV2 := inVersions(widgets(), "v2")
	must(t, runPublish(t, provider, onlyV2, "--allow-breaking").Is(1, "keeps v1 and has another storage version"))

	must(t, runPublish(t, provider, inVersions(widgets(), "v2", "v1")).Is(0, "is published"))
	refused := runPublish(t, provider, onlyV2, "--allow-breaking")
	must(t, refused.Is(1, "objects may still be stored", "bindery migrate --export widgets"))

	least := export.Credentials(t, rbac.Publish("widgets")...)
	must(t, program.RunAs(t, least, "migrate", "--export=widgets", "--dry-run").Is(0, "Would rewrite 3 objects"))
	must(t, program.RunAs(t, least, "migrate", "--export=widgets").Is(0, "Rewrote 3 of 3", "are stored in v2"))
	must(t, runPublish(t, provider, onlyV2).Is(1, "v1: the version is removed", "--accept ID"))
	must(t, runPublish(t, provider, onlyV2, acceptFlags(refused)...).Is(0, "is published", "cannot unbind"))

	t.Log("kcp can read every object without the old version")
	for _, tenant := range []*user{a, b} {
		widget := widgetIn("v2", "first")
		must(t, tenant.refresh(widget))
		must(t, same(widget.Object["spec"], any(map[string]any{"value": "kept"})))
	}
	holdings, err := publish.Count(t.Context(), least, "widgets")
	must(t, errors.Join(err, same(len(holdings), 2)))

	t.Log("as the warning says, kcp finishes an unbinding only while the old version is served")
	binding := &apisv1alpha1.APIBinding{ObjectMeta: metav1.ObjectMeta{Name: "widgets"}}
	a.remove(binding)
	a.await(binding, func() error {
		for _, condition := range binding.Status.Conditions {
			if condition.Reason == "ResourceDeletionFailed" {
				return nil
			}
		}
		return errors.New("the deletion has not failed")
	})
	a.awaitGone(widgetIn("v2", "first"))
	provider.Publish(t, inVersions(widgets(), "v2", "v1"))
	a.awaitGone(binding)
}

func TestNewRulesAreEvaluatedOnStoredObjects(t *testing.T) {
	provider := newProvider(t)
	tenant := userOf(t, provider.Publish(t, widgets()).Tenant(t))
	tenant.widget("short", "ok")
	tenant.widget("long", "too long")
	withRule := func(rule string) publish.Export {
		return editSpec(widgetsWithColour(), func(spec *apiextensionsv1.JSONSchemaProps) {
			spec.XValidations = apiextensionsv1.ValidationRules{{Rule: rule}}
		})
	}

	harmless := withRule("!has(self.colour) || has(self.value)")
	must(t, runPublish(t, provider, harmless, "--dry-run").Is(0, "would be published"))
	stricter := withRule("!has(self.value) || self.value.size() < 3")
	must(t, runPublish(t, provider, stricter).Is(1, "is new; it affects 1 object in 1 tenant"))
}

func TestServeRefusesAConversionThatItLacksAndAcceptsByID(t *testing.T) {
	provider := newProvider(t)
	newer := inVersions(passwords.Provider().Exports[0], "v1alpha1", "v1")
	webhook := newConversionWebhook(t)
	provider.Publish(t, webhook.addTo(newer))

	serve := []string{
		"serve", "--providers=passwords", "--kubeconfig", kcptest.Kubeconfig(t, provider.Config),
		"--metrics-bind-address=0", "--health-probe-bind-address=0",
	}
	refused := program.Run(t, serve...)
	must(t, refused.Is(1, "needs a conversion webhook for versions that this program lacks"))

	d := program.Start(t, append(serve, acceptFlags(refused)...)...)
	d.AwaitOutput(t, "published a breaking change", "v1: the version is removed")
	must(t, same(d.Signal(t, syscall.SIGTERM), 0))
}
