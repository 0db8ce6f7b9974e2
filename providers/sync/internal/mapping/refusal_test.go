package mapping

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func TestExplain(t *testing.T) {
	forbidden := func(text string) error {
		return apierrors.NewForbidden(schema.GroupResource{Group: "operator.io", Resource: "databases"}, "a", errors.New(text))
	}
	invalid := func(path string) error {
		return apierrors.NewInvalid(schema.GroupKind{}, "a", field.ErrorList{field.Invalid(field.NewPath(path), "hunter2", "it is bad")})
	}
	database := decode[*unstructured.Unstructured](t, "{apiVersion: operator.io/v1, kind: Database, spec: {class: premium}}")
	secret := decode[*unstructured.Unstructured](t, "{apiVersion: v1, kind: Secret, metadata: {name: s}}")
	const denied = `admission webhook "hook.internal" denied the request: `

	for reason, c := range map[string]struct {
		err    error
		copied *unstructured.Unstructured
		want   Refusal
	}{
		"a tenant's field": {
			invalid("spec.secret"), database, Refusal{"Invalid", `The provider refuses this object: spec.secret: Invalid value: "hunter2": it is bad.`},
		},
		"a provider's field": {
			invalid("spec.class"), database, Refusal{"Invalid", "The provider refuses this object: a field that the provider sets is not valid."},
		},
		"a Secret's field": {invalid("data"), secret, Refusal{"Invalid", `The provider refuses the Secret "s": data (FieldValueInvalid).`}},
		"a webhook": {
			forbidden(denied + "a Database.operator.io in " + ownNamespace + " conflicts with bindery-ffffffffffffffffffffffffffffffff"), database,
			Refusal{"Denied", "The provider refuses this object: a Store.data.io in apps conflicts with (a namespace)."},
		},
		"a webhook on a Secret": {
			forbidden(denied + "hunter2 is weak"), secret,
			Refusal{"Denied", `The provider refuses the Secret "s": the reason is withheld, since it may quote the Secret.`},
		},
		"a provider's value in a message about something else": {
			forbidden(denied + "premium has no backups"), database,
			Refusal{"Denied", "The provider refuses this object: (the provider's value) has no backups."},
		},
		"a quota": {
			forbidden("exceeded quota: internal, limited: pods=1"), database,
			Refusal{"QuotaExceeded", "The provider refuses this object: it would exceed a quota: limited: pods=1."},
		},
		"missing RBAC":      {err: forbidden(`User "bindery" cannot create`), copied: database},
		"a network's error": {err: errors.New("dial tcp 10.0.0.1"), copied: database},
	} {
		got, isRefusal := offerOf(t, "hide: [spec.class], set: {spec.class: premium}").Explain(c.err, c.copied, inputsOf(object(t, "metadata: {namespace: apps}")))
		if got != c.want || isRefusal != (c.want != Refusal{}) {
			t.Errorf("%s: got %v, want %v", reason, got, c.want)
		}
	}
}
