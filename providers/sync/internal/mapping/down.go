package mapping

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bindery-kcp/bindery/api/sync/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/expr"
	"github.com/bindery-kcp/bindery/providers/internal/external"
)

// These are stored on copies, so they must never change.
const (
	// generationAnnotation on the backend's copy of an object has the generation of the tenant's that it was made from.
	generationAnnotation = "sync.bindery.dev/generation"
	// CopyLabel on the copy of a related object has the name of the export.
	CopyLabel = "sync.bindery.dev/copied-for"
)

// Inputs are what expressions can read.
type Inputs struct {
	// Object is the tenant's. BackendObject is its copy, or nil if there is none yet.
	Object        *unstructured.Unstructured
	BackendObject *unstructured.Unstructured
	// Path and Cluster are those of the tenant's workspace.
	Path    string
	Cluster string
	// BackendNamespaceOf returns the backend's counterpart of one of the tenant's namespaces.
	BackendNamespaceOf func(tenantNamespace string) string
}

func (in Inputs) evaluator(ctx context.Context) *expr.Evaluator {
	backendObject := map[string]any{}
	if in.BackendObject != nil {
		backendObject = in.BackendObject.Object
	}
	own := map[string]any{"backendNamespace": in.BackendNamespaceOf(in.Object.GetNamespace())}
	return expr.NewEvaluator(ctx, map[string]any{
		"object":        in.Object.Object,
		"backendObject": backendObject,
		"tenant":        map[string]any{"path": in.Path, "cluster": in.Cluster},
		"bindery":       expr.WithBackendNamespaces(own, in.BackendNamespaceOf),
	})
}

// SourceKind returns the kind of the backend's copies.
func (m *Mapping) SourceKind() schema.GroupVersionKind {
	source := m.Spec.Source
	return schema.GroupVersionKind{Group: source.Group, Version: source.Version, Kind: source.Kind}
}

// Down returns the backend's copy of a tenant's object.
func (m *Mapping) Down(ctx context.Context, in Inputs) (*unstructured.Unstructured, error) {
	copied := m.copyOf(in.Object)
	copied.SetGroupVersionKind(m.SourceKind())
	for _, field := range m.hidden {
		field.remove(copied.Object)
	}

	if len(m.assignments) > 0 {
		evaluator := in.evaluator(ctx)
		for _, a := range m.assignments {
			value, err := evaluator.Value(a.value)
			if err != nil {
				return nil, err
			}
			if _, isText := value.(string); a.path[0] == "metadata" && value != nil && !isText {
				return nil, expr.Errorf("spec.set."+a.path.String(), "it does not yield a string")
			}
			a.path.set(copied.Object, value)
		}
	}
	path{"metadata", "annotations", generationAnnotation}.set(copied.Object, strconv.FormatInt(in.Object.GetGeneration(), 10))
	return copied, nil
}

// CopyOfRelated returns the copy of a related object, for the namespace that its query has named.
func (m *Mapping) CopyOfRelated(original *unstructured.Unstructured, tenantNamespace string) *unstructured.Unstructured {
	copied := m.copyOf(original)
	copied.SetNamespace(tenantNamespace)
	copied.SetLabels(labels.Merge(copied.GetLabels(), labels.Set{CopyLabel: m.Spec.Export}))
	delete(copied.Object, "immutable") // The copy has to follow an original that is deleted and made anew.
	return copied
}

// IsCopy reports whether a SyncedResource of the same export has made an object as the copy of a related one.
func (m *Mapping) IsCopy(obj metav1.Object) bool {
	return obj.GetLabels()[CopyLabel] == m.Spec.Export
}

// copyOf returns an object without its status. Of the metadata, it has the name and the allowed labels and annotations.
func (m *Mapping) copyOf(original *unstructured.Unstructured) *unstructured.Unstructured {
	copied := &unstructured.Unstructured{Object: map[string]any{}}
	for name, value := range original.Object {
		if name != "metadata" && name != "status" {
			copied.Object[name] = kruntime.DeepCopyJSONValue(value)
		}
	}
	copied.SetName(original.GetName())
	copied.SetLabels(allowed(original.GetLabels(), m.Spec.AllowLabels))
	copied.SetAnnotations(allowed(original.GetAnnotations(), m.Spec.AllowAnnotations))
	return copied
}

// allowed returns the labels or annotations whose keys match a pattern, or nil if none does.
func allowed(entries map[string]string, patterns []string) map[string]string {
	maps.DeleteFunc(entries, func(key, _ string) bool {
		matches := slices.ContainsFunc(patterns, func(pattern string) bool {
			prefix, isPrefix := strings.CutSuffix(pattern, "*")
			return key == pattern || (isPrefix && strings.HasPrefix(key, prefix))
		})
		return !matches || isNeverCopied(key)
	})
	if len(entries) == 0 {
		return nil
	}
	return entries
}

// isNeverCopied reports whether a label or an annotation means something only where it is, and so never travels.
func isNeverCopied(key string) bool {
	domain, _, hasDomain := strings.Cut(key, "/")
	isOurs := hasDomain && (strings.HasSuffix("."+domain, ".bindery.dev") || strings.HasSuffix("."+domain, ".kcp.io"))
	// With these on a Secret, the backend would fill in the token of one of its ServiceAccounts.
	asksForToken := strings.HasPrefix(key, "kubernetes.io/service-account.")
	return isOurs || asksForToken || key == corev1.LastAppliedConfigAnnotation
}

// Query returns the query for an entry of spec.related. It returns false if that selects nothing for this object,
// because it reads a field that is not set.
func (r Related) Query(ctx context.Context, in Inputs) (query external.Query, selects bool, err error) {
	value, err := in.evaluator(ctx).Value(r.query)
	if failure, ok := errors.AsType[*expr.Error](err); ok && failure.IsMissingField() {
		return query, false, nil
	}
	if err != nil {
		return query, false, err
	}
	fields, _ := value.(map[string]any)
	var rendered v1alpha1.Related
	if err := kruntime.DefaultUnstructuredConverter.FromUnstructured(fields, &rendered); err != nil {
		return query, false, expr.Errorf(r.Field, "its values must be strings")
	}

	query.Namespace = cmp.Or(rendered.Namespace, in.Object.GetNamespace())
	if len(validation.IsDNS1123Label(query.Namespace)) > 0 {
		return query, false, expr.Errorf(r.Field+".namespace", "it does not yield a valid name for a namespace")
	}
	if rendered.Selector == nil {
		query.Name = rendered.Name
		if len(query.Name) > 253 || len(content.IsPathSegmentName(query.Name)) > 0 {
			return query, false, expr.Errorf(r.Field+".name", "it does not yield a valid name")
		}
		return query, query.Name != "", nil
	}
	if query.Selector, err = metav1.LabelSelectorAsSelector(rendered.Selector); err != nil {
		return query, false, expr.Errorf(r.Field+".selector", "it does not yield a valid label selector")
	}
	// If its only label came from an optional without a value, it would select everything.
	becameEmpty := query.Selector.Empty() && r.query.Variables.Len() > 0
	return query, !becameEmpty, nil
}
