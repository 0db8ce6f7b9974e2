package children

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/lru"
	"sigs.k8s.io/yaml"
)

func objectOf(t *testing.T, fields string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{metadata: {name: a}, "+fields+"}"), obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestAValueThatTheServerWritesDifferentlyIsUpToDate(t *testing.T) {
	pod := func(container string) string {
		return "apiVersion: v1, kind: Pod, spec: {containers: [{name: a, " + container + "}]}"
	}
	cases := map[string]struct {
		desired, stored string
		want            bool
	}{
		"a quantity":                {pod("resources: {limits: {cpu: 0.5}}"), pod("resources: {limits: {cpu: 500m}}"), true},
		"another quantity":          {pod("resources: {limits: {cpu: 0.5}}"), pod("resources: {limits: {cpu: 600m}}"), false},
		"a false that is left out":  {pod("tty: false"), pod(""), true},
		"a false that is true now":  {pod("tty: false"), pod("tty: true"), false},
		"a field of a newer server": {pod("newer: 1"), pod(""), false},
		"text that looks like a quantity": {
			"apiVersion: v1, kind: ConfigMap, data: {a: '0.5'}", "apiVersion: v1, kind: ConfigMap, data: {a: 500m}", false,
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			a := applier{set: &ApplySet{}, desired: objectOf(t, tc.desired)}
			if got := a.isUpToDate(objectOf(t, tc.stored)); got != tc.want {
				t.Errorf("got %t", got)
			}
		})
	}
}

func TestAPatchThatChangedNothingIsNotRepeatedForANewStatus(t *testing.T) {
	const thing = "apiVersion: example.com/v1, kind: Thing, "
	a := applier{set: &ApplySet{NoOpPatches: lru.New(1)}, desired: objectOf(t, thing+"spec: {size: small}")}
	a.set.NoOpPatches.Add(a.noOpKey(objectOf(t, thing+"spec: {size: Small}")), nil)

	withStatus := objectOf(t, thing+"spec: {size: Small}, status: {ready: true}")
	withStatus.SetResourceVersion("2")
	if !a.isUpToDate(withStatus) || a.isUpToDate(objectOf(t, thing+"spec: {size: Large}")) {
		t.Error("only a change of a desired field needs a patch")
	}
}

func TestACopyOfAChildHasNoOwner(t *testing.T) {
	owner := ownerIn("a")
	cases := map[string]struct {
		namespace, name, tenantNamespace string
		want                             bool
	}{
		"in its owner's namespace":            {namespace: owner.BackendNamespace(), want: true},
		"in the counterpart that it names":    {namespace: owner.NamespaceFor("x"), tenantNamespace: "x", want: true},
		"in another tenant's counterpart":     {namespace: ownerIn("b").NamespaceFor("x"), tenantNamespace: "x"},
		"cluster-scoped, with its suffix":     {name: "a" + owner.nameSuffix(), want: true},
		"cluster-scoped, with another suffix": {name: "a" + owner.nameSuffix() + ownerIn("b").nameSuffix()},
	}
	for name, tc := range cases {
		child := &unstructured.Unstructured{}
		child.SetNamespace(tc.namespace)
		child.SetName(tc.name)
		child.SetAnnotations(map[string]string{ownerKey: annotationValue(owner), namespaceKey: tc.tenantNamespace})
		if _, got := OwnerOf(child); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
