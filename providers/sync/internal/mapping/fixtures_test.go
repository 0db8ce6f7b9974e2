package mapping

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/api/sync/v1alpha1"
)

const sourceCRD = `
metadata: {name: databases.operator.io}
spec:
  group: operator.io
  scope: Namespaced
  names: {kind: Database, plural: databases, shortNames: [db]}
  conversion: {strategy: Webhook}
  versions:
  - {name: v1alpha1, served: false, schema: {openAPIV3Schema: {type: object}}}
  - {name: v2, served: true, schema: {openAPIV3Schema: {type: object}}}
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: Size, type: integer, jsonPath: .spec.size}
    - {name: Class, type: string, jsonPath: .spec.class}
    - {name: Role, type: string, jsonPath: ".spec.users[0].role"}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            default: {size: 1, class: small}
            required: [size, class]
            oneOf: [{required: [class]}, {required: [secret]}]
            x-kubernetes-validations:
            - rule: self.size < 5 || self.class == 'large'
            - rule: self.size > 0
            properties:
              size: {type: integer, maximum: 10}
              class: {type: string}
              secret: {type: string}
              backup: {type: object, properties: {targetNamespace: {type: string}}}
              peers: {type: object, additionalProperties: {type: object, properties: {namespace: {type: string}, host: {type: string}}}}
              users:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items: {type: object, properties: {name: {type: string}, role: {type: string}}}
          status:
            type: object
            required: [node]
            properties:
              node: {type: string, enum: [a]}
`

// ownNamespace is the backend's counterpart of the tenant's namespace "apps".
const ownNamespace = "bindery-0123456789abcdef0123456789abcdef"

func decode[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	if err := yaml.Unmarshal([]byte(strings.ReplaceAll(text, "\t", " ")), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func object(t *testing.T, fields string) *unstructured.Unstructured {
	t.Helper()
	return decode[*unstructured.Unstructured](t, "{apiVersion: data.io/v1, kind: Store, "+fields+"}")
}

func tryOffer(t *testing.T, fields, inService string) (*Offer, error) {
	t.Helper()
	spec := decode[v1alpha1.SyncedResourceSpec](t, "{"+fields+"}")
	spec.Export, spec.Source.Group, spec.Source.Kind = "data", "operator.io", "Database"
	return NewOffer(spec, decode[*apiextensionsv1.CustomResourceDefinition](t, sourceCRD), inService)
}

func offerOf(t *testing.T, fields string) *Offer {
	t.Helper()
	offer, err := tryOffer(t, fields, "")
	if err != nil {
		t.Fatal(err)
	}
	return offer
}

func inputsOf(obj *unstructured.Unstructured) Inputs {
	return Inputs{Object: obj, Path: "root:acme", Cluster: "c1", BackendNamespaceOf: func(string) string { return ownNamespace }}
}

// expectYAML compares a value with what YAML describes.
func expectYAML(t *testing.T, got any, want string) {
	t.Helper()
	text, err := yaml.Marshal(got)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(decode[any](t, want), decode[any](t, string(text))); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
