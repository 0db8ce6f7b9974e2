package e2e

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/docs/examples/passwords"
	"github.com/bindery-kcp/bindery/docs/examples/passwords/v1alpha1"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// crdFile writes the CRDs of an export as one file.
func crdFile(t *testing.T, export publish.Export) string {
	t.Helper()
	var documents []string
	for _, crd := range export.CRDs {
		text, err := yaml.Marshal(crd)
		must(t, err)
		documents = append(documents, string(text))
	}
	return writeFile(t, strings.Join(documents, "---\n"))
}

func editSpec(export publish.Export, edit func(spec *apiextensionsv1.JSONSchemaProps)) publish.Export {
	fields := export.CRDs[0].Spec.Versions[0].Schema.OpenAPIV3Schema.Properties
	spec := fields["spec"]
	edit(&spec)
	fields["spec"] = spec
	return export
}

func (u *user) export(name string) *apisv1alpha1.APIExport {
	u.t.Helper()
	export := &apisv1alpha1.APIExport{ObjectMeta: metav1.ObjectMeta{Name: name}}
	must(u.t, u.refresh(export))
	return export
}

func (u *user) schemas() []apisv1alpha1.APIResourceSchema {
	u.t.Helper()
	var list apisv1alpha1.APIResourceSchemaList
	must(u.t, u.List(u.t.Context(), &list))
	return list.Items
}

func TestBreakingChangesAreRefusedAndCounted(t *testing.T) {
	both := widgets()
	both.CRDs = append(both.CRDs, gadgets().CRDs...)
	export := newProvider(t).Publish(t, both)
	admin, a, b := userOf(t, export.Provider), userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))
	a.widget("long", "long")
	a.widget("longer", "longer")
	b.widget("long", "long")
	b.widget("empty", "")
	b.create(&api.Gadget{ObjectMeta: metav1.ObjectMeta{Name: "g"}})
	before := admin.export("widgets").Spec

	narrowed := crdFile(t, editSpec(widgets(), func(spec *apiextensionsv1.JSONSchemaProps) {
		spec.Properties["value"], spec.Required = apiextensionsv1.JSONSchemaProps{Type: "string", MaxLength: new(int64(3))}, []string{"value"}
		delete(spec.Properties, "period")
	}))
	run := func(flags ...string) program.Outcome {
		return program.RunAs(t, admin.Config, append([]string{"publish", "--export=widgets", "-f", narrowed}, flags...)...)
	}
	breaks := []string{
		"widgets.test.bindery.dev v1 spec.value: maxLength is now 3; it affects 3 objects in 2 tenants",
		"the field spec.value is now required; it affects 1 object in 1 tenant",
		"spec.period: the field is removed; it affects 0 objects in 0 tenants",
		"gadgets.test.bindery.dev: the resource is removed; it affects 1 object in 1 tenant",
	}
	must(t, run().Is(1, append(breaks, "--allow-breaking")...))
	must(t, run("--dry-run").Is(1, append(breaks, "Plan: remove the resource gadgets")...))
	must(t, run("--dry-run", "--allow-breaking").Is(0, append(breaks, "Plan: create the schema", "Plan: move widgets", "would be published")...))
	must(t, errors.Join(same(admin.export("widgets").Spec, before), same(len(admin.schemas()), 2)))

	must(t, run("--allow-breaking").Is(0, "Done: remove the resource gadgets", "is published"))
	must(t, mentions(a.Create(t.Context(), &api.Widget{ObjectMeta: inDefault("new"), Spec: api.Spec{Value: "long"}}), "spec.value"))
	must(t, same(len(admin.export("widgets").Spec.LatestResourceSchemas), 1))
}

func TestPublishingReturnsWhenTheSchemaIsInForceAndRollsBack(t *testing.T) {
	p := passwords.Provider()
	export := newProvider(t).Publish(t, p.Exports[0])
	admin, tenant := userOf(t, export.Provider), userOf(t, export.Tenant(t), v1alpha1.AddToScheme)
	newer := editSpec(passwords.Provider().Exports[0], func(spec *apiextensionsv1.JSONSchemaProps) {
		spec.Properties["colour"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
	})
	newer.CRDs = append(newer.CRDs, gadgets().CRDs...)
	newer.Claims = append(newer.Claims, configMaps)
	tenant.create(&v1alpha1.Password{ObjectMeta: inDefault("before")})
	result, err := publish.Apply(t.Context(), admin.Config, newer)
	must(t, errors.Join(err, same(result.Unaccepted, map[string][]string{"configmaps": {tenant.Path.String()}})))

	// Neither way to a tenant's objects drops the field, at the first attempt.
	provider, err := survey.Open(admin.Config)
	must(t, err)
	looked, err := provider.Export(t.Context(), "passwords")
	must(t, err)
	virtual := &kcptest.Workspace{Config: rest.CopyConfig(admin.Config)}
	virtual.Config.Host = looked.Endpoints[0].URL + tenant.Cluster.Path().RequestPath()
	for name, u := range map[string]*user{"direct": tenant, "virtual": userOf(t, virtual)} {
		obj := rawWidget(name)
		obj.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("Password"))
		obj.Object["spec"] = map[string]any{"colour": "red"}
		u.create(obj)
		must(t, contains(fmt.Sprint(name, obj.Object["spec"]), "red"))
	}

	t.Log("an older serve keeps what only adds to its own")
	before := admin.export("passwords").Spec
	serve := []string{"serve", "--providers=passwords", "--kubeconfig", kcptest.Kubeconfig(t, admin.Config), "--metrics-bind-address=0", "--health-probe-bind-address=0"}
	d := program.Start(t, serve...)
	d.AwaitOutput(t, "only adds to this one", "gadgets.test.bindery.dev stays")
	tenant.awaitPassword("before", 32)
	must(t, errors.Join(same(d.Signal(t, syscall.SIGTERM), 0), same(admin.export("passwords").Spec, before)))

	t.Log("and refuses to start on one that it would break")
	_, err = publish.Options{AllowBreaking: true, Wait: -1}.Apply(t.Context(), admin.Config, editSpec(newer, func(spec *apiextensionsv1.JSONSchemaProps) {
		delete(spec.Properties, "rotationPeriod")
	}))
	must(t, err)
	must(t, program.Run(t, serve...).Is(1, "spec.colour: the field is removed", "--allow-breaking"))
	kcptest.Run(t, newRig(t, admin.Config, func(c *runtime.Config) { c.LeaderElection = &runtime.LeaderElection{} }).Manager)
	admin.await(&coordinationv1.Lease{ObjectMeta: inDefault("bindery")}, func() error { return nil })
	must(t, program.Run(t, append(serve, "--leader-elect")...).Is(1, "spec.colour: the field is removed"))
}

func TestWhatOthersHavePutOnAnExportStays(t *testing.T) {
	provider := newProvider(t)
	admin := userOf(t, provider)
	var group errgroup.Group
	for _, export := range []publish.Export{widgets(secrets), gadgets(), widgets(secrets), gadgets()} {
		export.Name, export.Publisher = "shared", export.Name
		group.Go(func() error {
			_, err := publish.Apply(t.Context(), provider.Config, export)
			return err
		})
	}
	must(t, group.Wait())
	byHand := admin.rawExport("shared")
	claim := map[string]string{"v1alpha1": `"all":true`, "v1alpha2": `"verbs":["get"]`}[byHand.GroupVersionKind().Version]
	must(t, admin.Patch(t.Context(), byHand, client.RawPatch(types.JSONPatchType, []byte(`[{"op":"add","path":"/spec/permissionClaims/-","value":{"resource":"configmaps",`+claim+`}}]`))))
	must(t, same(byHand.GetAnnotations()["published.bindery.dev/widgets"], `{"resources":["widgets.test.bindery.dev"],"claims":["secrets"]}`))

	narrower := []string{"publish", "--export=shared", "--publisher=gadgets", "-f", crdFile(t, gadgets())}
	must(t, program.RunAs(t, provider.Config, append(narrower, "--claim=secrets=get")...).Is(0))
	must(t, same(admin.rawExport("shared").Object["spec"], byHand.Object["spec"]))
	must(t, program.RunAs(t, provider.Config, append(narrower, "--prune-claims")...).Is(0))

	again := []string{"publish", "--export=shared", "--publisher=widgets", "-f", crdFile(t, widgets())}
	must(t, program.RunAs(t, provider.Config, again...).Is(0, "the claim on secrets is no longer asked for, and stays", "up to date"))
	must(t, program.RunAs(t, provider.Config, append(again, "--prune-claims")...).Is(0, "remove the claim on secrets"))
	spec := admin.export("shared").Spec
	must(t, errors.Join(same(len(spec.LatestResourceSchemas), 2), same(fmt.Sprint(spec.PermissionClaims), "[configmaps]")))
}

func TestPublisherThatIsCutOffAtAnyWriteLeavesAValidExport(t *testing.T) {
	provider := newProvider(t)
	admin := userOf(t, provider)
	export := widgets(secrets)
	export.CRDs, export.BindGroups = append(export.CRDs, gadgets().CRDs...), []string{"customers"}
	for attempts := 1; ; attempts++ {
		// Each attempt gets one more write through.
		requests, cfg, written := &requestRecord{}, rest.CopyConfig(provider.Config), false
		requests.refuse.Store(new(func(req *http.Request) error {
			if req.Method == http.MethodGet || req.URL.Query().Has("dryRun") {
				return nil
			}
			defer func() { written = true }()
			return map[bool]error{true: errors.New("killed")}[written]
		}))
		cfg.Wrap(requests.wrap)
		_, err := publish.Apply(t.Context(), cfg, export)
		live := &apisv1alpha1.APIExport{ObjectMeta: metav1.ObjectMeta{Name: "widgets"}}
		must(t, client.IgnoreNotFound(admin.refresh(live)))
		for _, name := range live.Spec.LatestResourceSchemas {
			must(t, admin.refresh(&apisv1alpha1.APIResourceSchema{ObjectMeta: metav1.ObjectMeta{Name: name}}))
		}
		if err == nil {
			must(t, same(attempts > 5, true))
			break
		}
		must(t, mentions(err, "killed"))
	}
	userOf(t, (&kcptest.Export{Name: "widgets", Provider: provider}).Tenant(t)).widget("w", "")
}

func TestExportIsNotMadeAnewUnderAnotherIdentity(t *testing.T) {
	provider := newProvider(t)
	admin, again := userOf(t, provider), []string{"publish", "--export=widgets", "-f", crdFile(t, widgets())}
	remove := func() (hash string) {
		export := admin.export("widgets")
		admin.remove(export)
		admin.awaitGone(export)
		return export.Status.IdentityHash
	}
	must(t, program.RunAs(t, provider.Config, again...).Is(0))
	first := remove()
	must(t, same(admin.schemas()[0].Annotations["bindery.dev/identities"], `{"widgets":{"hash":"`+first+`","namespace":"kcp-system","secret":"widgets"}}`))
	lesser := crdFile(t, editSpec(widgets(), func(spec *apiextensionsv1.JSONSchemaProps) { delete(spec.Properties, "period") }))
	must(t, program.RunAs(t, provider.Config, "publish", "--export=widgets", "-f", lesser).Is(1, "spec.period: the field is removed"))
	must(t, program.RunAs(t, provider.Config, again...).Is(0))
	must(t, same(remove(), first))

	admin.remove(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "kcp-system", Name: "widgets"}})
	must(t, program.RunAs(t, provider.Config, again...).Is(1, "kcp-system/widgets is gone", "--new-identity"))
	must(t, mentions(admin.refresh(&apisv1alpha1.APIExport{ObjectMeta: metav1.ObjectMeta{Name: "widgets"}}), "not found"))
	must(t, program.RunAs(t, provider.Config, append(again, "--new-identity")...).Is(0))
	must(t, same(remove() == first, false))
	must(t, program.RunAs(t, provider.Config, again...).Is(0))
}

func TestIdentitiesOfClaimsAreLookedUp(t *testing.T) {
	provider, elsewhere := newProvider(t), kcptest.Shared(t).Workspace(t)
	provider.Publish(t, gadgets())
	elsewhere.Publish(t, widgets())
	claims := writeFile(t, "\ufeff# What it needs\r\n---\r\n- {group: test.bindery.dev, resource: gadgets}\r\n- {group: tenancy.kcp.io, resource: workspaces}\r\n")
	args := []string{"publish", "--export=claims", "-f", crdFile(t, passwords.Provider().Exports[0]), "--claims-file", claims}
	must(t, program.RunAs(t, provider.Config, append(args, "--claim=widgets.test.bindery.dev")...).Is(1, "cannot claim widgets.test.bindery.dev", "name the export"))
	must(t, same(len(userOf(t, provider).schemas()), 1))
	must(t, program.RunAs(t, provider.Config, append(args, "--claim=widgets.test.bindery.dev@"+elsewhere.Path.String()+":widgets")...).Is(0))

	hashes := map[string]string{}
	for _, claim := range userOf(t, provider).export("claims").Spec.PermissionClaims {
		hashes[claim.Resource] = claim.IdentityHash
	}
	must(t, same(hashes, map[string]string{
		"gadgets":    userOf(t, provider).export("gadgets").Status.IdentityHash,
		"widgets":    userOf(t, elsewhere).export("widgets").Status.IdentityHash,
		"workspaces": userOf(t, &kcptest.Workspace{Config: kcptest.Shared(t).Config()}).export("tenancy.kcp.io").Status.IdentityHash,
	}))
}

func TestSeveralVersionsAndConversionWebhooks(t *testing.T) {
	provider, export := newProvider(t), widgets()
	spec := &export.CRDs[0].Spec
	spec.Versions = append(spec.Versions, *spec.Versions[0].DeepCopy())
	spec.Versions[1].Name, spec.Versions[1].Storage = "v2", false
	spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter}
	_, err := publish.Apply(t.Context(), provider.Config, export)
	must(t, mentions(err, "widgets.test.bindery.dev", "has no address"))
	spec.Conversion.Webhook = &apiextensionsv1.WebhookConversion{ConversionReviewVersions: []string{"v1"}, ClientConfig: &apiextensionsv1.WebhookClientConfig{
		Service: &apiextensionsv1.ServiceReference{Namespace: "system", Name: "webhook"},
	}}
	_, err = publish.Apply(t.Context(), provider.Config, export)
	must(t, mentions(err, "is a Service", "https url"))

	// This webhook marks what it converts.
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var review apiextensionsv1.ConversionReview
		_ = json.NewDecoder(req.Body).Decode(&review) // The test fails on the answer.
		review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
		for _, obj := range review.Request.Objects {
			text := strings.NewReplacer(`{"apiVersion":"test.bindery.dev/v1"`, `{"apiVersion":"test.bindery.dev/v2"`, `"stored"`, `"converted"`).Replace(string(obj.Raw))
			review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, kruntime.RawExtension{Raw: []byte(text)})
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}))
	defer server.Close()
	spec.Conversion.Webhook.ClientConfig = &apiextensionsv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})}
	tenant, second := userOf(t, provider.Publish(t, export).Tenant(t)), rawWidget("w")
	tenant.widget("w", "stored")
	second.SetAPIVersion("test.bindery.dev/v2")
	must(t, errors.Join(tenant.refresh(second), contains(fmt.Sprint(second.Object["spec"]), "converted")))
}

func TestCRDsOfRealProjectsPublishAndBind(t *testing.T) {
	t.Parallel()
	for module, folder := range map[string]string{
		"sigs.k8s.io/gateway-api@v1.2.1":                                  "config/crd/standard",
		"sigs.k8s.io/cluster-api@v1.9.6":                                  "config/crd/bases",
		"github.com/kubernetes-csi/external-snapshotter/client/v8@v8.2.0": "config/crd",
	} {
		t.Run(path.Base(module), func(t *testing.T) {
			download := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", module)
			download.Dir = t.TempDir()
			answer, err := download.Output()
			var found struct{ Dir, Error string }
			must(t, errors.Join(json.Unmarshal(answer, &found), same(found.Error, ""), err))
			var files publish.Files
			must(t, files.ReadPath(filepath.Join(found.Dir, folder)))

			provider := kcptest.Shared(t).Workspace(t)
			args := []string{"publish", "--export=real", "-f", filepath.Join(found.Dir, folder)}
			must(t, program.RunAs(t, provider.Config, args...).Is(0, "is published"))
			tenant := userOf(t, (&kcptest.Export{Name: "real", Provider: provider}).Tenant(t))
			for _, crd := range files.CRDs {
				version, err := apihelpers.GetCRDStorageVersion(crd)
				list := &unstructured.UnstructuredList{}
				list.SetGroupVersionKind(schema.GroupVersionKind{Group: crd.Spec.Group, Version: version, Kind: crd.Spec.Names.Kind})
				must(t, errors.Join(err, tenant.List(t.Context(), list)))
			}
			must(t, program.RunAs(t, provider.Config, args...).Is(0, "up to date"))
			must(t, program.RunAs(t, provider.Config, "status").Is(0, tenant.Path.String(), "Bound"))
		})
	}
}
