package children

import (
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// A default that the server has filled in can contradict a later change. A Deployment gets strategy.rollingUpdate,
// for example, and is then refused when strategy.type becomes Recreate. This file removes such defaults from a patch,
// and the server fills in those that still apply.

// scopesToReset returns the parts of an object in which to look for a default that has made a patch invalid. The
// first try is the refused fields themselves, and the second the objects that hold them.
func scopesToReset(refusal error) (tries [][]string) {
	statusErr, ok := errors.AsType[*apierrors.StatusError](refusal)
	if !ok || !apierrors.IsInvalid(refusal) || statusErr.ErrStatus.Details == nil {
		return nil
	}
	var fields, parents []string
	for _, cause := range statusErr.ErrStatus.Details.Causes {
		// The items of a list cannot be told apart by their index, so the scope is the whole list.
		field, _, _ := strings.Cut(cause.Field, "[")
		fields = append(fields, field)
		if dot := strings.LastIndex(field, "."); dot >= 0 {
			parents = append(parents, field[:dot])
		}
	}
	return [][]string{fields, parents}
}

// withoutDefaults returns merged without the fields in scopes that neither the reconciler nor anybody else has
// asked for. It returns false if there are none.
func (s *ApplySet) withoutDefaults(merged, desired *unstructured.Unstructured, scopes []string) (*unstructured.Unstructured, bool) {
	if len(merged.GetManagedFields()) == 0 {
		return nil, false // A default cannot be told from somebody else's field then.
	}
	mergedValue, desiredValue, err := s.toTypedValues(merged, desired)
	if err != nil {
		return nil, false
	}
	all, allErr := mergedValue.ToFieldSet()
	wanted, wantedErr := desiredValue.ToFieldSet()
	if allErr != nil || wantedErr != nil {
		return nil, false
	}

	defaults := fieldpath.NewSet()
	unasked := withParents(all).Difference(withParents(wanted)).Difference(ownedByOthers(merged, fieldManager(s.Controller)))
	for path := range unasked.All() {
		if slices.ContainsFunc(scopes, func(scope string) bool { return isInScope(path, scope) }) {
			defaults.Insert(path.Copy())
		}
	}
	if defaults.Empty() {
		return nil, false
	}
	content, ok := mergedValue.RemoveItems(defaults).AsValue().Unstructured().(map[string]any)
	return (&unstructured.Unstructured{Object: content}).DeepCopy(), ok
}

// isInScope reports whether path is the field that scope names, such as "spec.strategy", or lies below it.
func isInScope(path fieldpath.Path, scope string) bool {
	names := strings.Split(scope, ".")
	if len(path) < len(names) || names[0] == "metadata" || names[0] == "status" {
		return false
	}
	for i, name := range names {
		if path[i].FieldName == nil || *path[i].FieldName != name {
			return false
		}
	}
	return true
}
