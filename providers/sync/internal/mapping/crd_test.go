package mapping

import (
	"fmt"
	"strings"
	"testing"
)

func TestHidingAFieldRemovesAllThatAsksForIt(t *testing.T) {
	offer := offerOf(t, `hide: [spec.class, spec.backup, "spec.users[*].role", spec.peers.*.namespace]`)
	version := offer.CRD.Spec.Versions[0]
	expectYAML(t, version.AdditionalPrinterColumns, "[{name: Size, type: integer, jsonPath: .spec.size}]")
	expectYAML(t, version.Schema.OpenAPIV3Schema.Properties["spec"], `
type: object
default: {size: 1}
required: [size]
x-kubernetes-validations: [{rule: self.size > 0}]
properties:
  size: {type: integer, maximum: 10}
  secret: {type: string}
  peers: {type: object, additionalProperties: {type: object, properties: {host: {type: string}}}}
  users:
    type: array
    x-kubernetes-list-type: map
    x-kubernetes-list-map-keys: [name]
    items: {type: object, properties: {name: {type: string}}}`)
}

func TestTheStatusIsNotValidatedAgainAndHoldsACondition(t *testing.T) {
	offer := offerOf(t, "")
	root := offer.CRD.Spec.Versions[0].Schema.OpenAPIV3Schema
	status := root.Properties["status"]
	if len(status.Required) > 0 || len(status.Properties["node"].Enum) > 0 || !CanHoldCondition(root) {
		t.Errorf("the status is %v", status)
	}
	if offer.CRD.Spec.Conversion != nil || offer.CRD.Spec.Versions[0].Subresources.Status == nil {
		t.Errorf("want a status subresource and no conversion, got %v", offer.CRD.Spec)
	}

	otherShape := decode[*props](t, "properties: {status: {type: object, properties: {conditions: {type: string}}}}")
	mirrorStatus(otherShape)
	if CanHoldCondition(otherShape) {
		t.Error("a string cannot hold a condition")
	}
}

func TestNamesAndVersion(t *testing.T) {
	for reason, c := range map[string]struct{ spec, inService, want string }{
		"the source's own":              {want: "databases.operator.io Database [db] v1"},
		"another group":                 {spec: "projection: {group: data.io}", want: "databases.data.io Database [db] v1"},
		"another kind":                  {spec: "projection: {kind: Registry}", want: "registries.operator.io Registry [db] v1"},
		"another plural":                {spec: "projection: {plural: dbs}", want: "dbs.operator.io Database [db] v1"},
		"a named version":               {spec: "source: {version: v2}", inService: "v1", want: "databases.operator.io Database [db] v2"},
		"the version in service stays":  {inService: "v2", want: "databases.operator.io Database [db] v2"},
		"unless it is no longer served": {inService: "v1alpha1", want: "databases.operator.io Database [db] v1"},
	} {
		offer, err := tryOffer(t, c.spec, c.inService)
		if err != nil {
			t.Fatalf("%s: %v", reason, err)
		}
		crd := offer.CRD
		if got := fmt.Sprint(crd.Name, " ", crd.Spec.Names.Kind, " ", crd.Spec.Names.ShortNames, " ", crd.Spec.Versions[0].Name); got != c.want {
			t.Errorf("%s: got %s, want %s", reason, got, c.want)
		}
	}
}

func TestMistakesNameTheirField(t *testing.T) {
	const secret = "apiVersion: v1, kind: Secret, from: Tenant"
	for spec, want := range map[string]string{
		"source: {version: v1alpha1}":                                     "spec.source.version: the CRD databases.operator.io serves only v1, v2",
		"hide: [spec.clas]":                                               "spec.hide[0]: a Database has no field spec.clas",
		"hide: [spec..size]":                                              "is not the path of a field",
		`hide: ["spec.users[0].role"]`:                                    "is not the path of a field",
		`hide: ["spec.users[*].name"]`:                                    "tells the items of its list apart",
		"hide: [metadata.labels.a]":                                       "allowLabels",
		"set: {metadata.name: a}":                                         "only a label or an annotation can be set",
		"set: {status.node: a}":                                           "cannot be set",
		"set: {metadata.labels.bindery.dev/owner: a}":                     "cannot be set",
		"set: {spec.size: large}":                                         "spec.set.spec.size",
		"set: {spec.class: '${object.spec.missing}'}":                     "missing",
		"hide: [spec.secret], set: {spec.class: '${object.spec.secret}'}": "undefined field 'secret'",
		"hide: [spec.peers.*]":                                            "is not the path of a field",
		"allowLabels: ['a*b']":                                            "spec.allowLabels[0]",
		"related: [{" + secret + "}]":                                     "either a name or a selector",
		"related: [{apiVersion: v1, kind: Secrt, name: a}]":               "the kind Secrt is unknown",
	} {
		if _, err := tryOffer(t, spec, ""); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", spec, err, want)
		}
	}
}

func TestWarnings(t *testing.T) {
	for spec, want := range map[string]string{
		"":                    `"spec.backup.targetNamespace" looks like a reference to another namespace`,
		"hide: [spec.backup]": `"spec.peers.*.namespace" looks like`,
		"hide: [spec.backup, spec.peers.*.namespace]":                                           "[]",
		"hide: [spec.peers], set: {spec.backup.targetNamespace: '${bindery.backendNamespace}'}": "[]",
		"hide: [spec.backup, spec.class]":                                                       "the backend requires spec.class, so set it too",
	} {
		if got := fmt.Sprint(offerOf(t, spec).Warnings()); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
	}
}
