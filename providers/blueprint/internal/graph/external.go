package graph

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/expr"
	"github.com/bindery-kcp/bindery/providers/internal/external"
)

var externalRefType = expr.FromGoType(reflect.TypeFor[v1alpha1.ExternalRef]())

func (c *compiler) checkExternalRef(r *Resource) {
	metadata := r.ExternalRef.Metadata
	if hasName, hasSelector := metadata.Name != "", metadata.Selector != nil; hasName == hasSelector {
		c.fail(r.Field+".externalRef.metadata", "it needs either a name or a selector")
	}
	forChildren := []struct {
		field string
		isSet bool
	}{
		{"template", r.Template.Raw != nil},
		{"forEach", len(r.ForEach) > 0},
		{"generate", len(r.Generate) > 0},
		{"prunable", r.Prunable},
		{"replaceable", r.Replaceable},
		{"allowClusterScoped", r.AllowClusterScoped},
		{"stop", r.Stop != nil},
		{"restart", r.Restart != nil},
	}
	for _, option := range forChildren {
		if option.isSet {
			c.fail(r.Field+"."+option.field, "a resource with an externalRef is only read, so it cannot have this field")
		}
	}
}

// readExternal reads the objects of an externalRef, and makes them available to later expressions.
func (rd *Renderer) readExternal(applier Applier, r *Resource) error {
	query, err := rd.renderQuery(r)
	if err != nil {
		return err
	}
	found, err := applier.Read(r, query)
	switch {
	case err != nil:
		return err
	case len(found) > external.MaxSelected:
		return expr.Errorf(r.Field+".externalRef.metadata.selector", "%w: it matches more than %d objects", expr.ErrLimit, external.MaxSelected)
	case len(found) == 0 && query.Selector == nil:
		rd.markPending(r, rd.describe(r, query.Name))
		return nil
	}

	// The order of a list must not change from one reconcile to the next, or a child would.
	slices.SortFunc(found, func(a, b *unstructured.Unstructured) int { return cmp.Compare(a.GetName(), b.GetName()) })
	for _, obj := range found {
		obj.SetManagedFields(nil)
		// kubectl keeps a copy of a Secret's data here, and the status may read a Secret's metadata.
		unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
	}
	return rd.record(r, found)
}

// describe names an external object for a message, unless its name may have come from a Secret.
func (rd *Renderer) describe(r *Resource, name string) string {
	if rd.graph.usesSecret(r.template.Variables) {
		return "a " + r.Kind.Kind
	}
	return "the " + r.Kind.Kind + " " + strconv.Quote(name)
}

func (rd *Renderer) renderQuery(r *Resource) (external.Query, error) {
	field := r.Field + ".externalRef.metadata"
	value, err := rd.evaluator.Value(r.template)
	if err != nil {
		return external.Query{}, err
	}
	fields, _ := value.(map[string]any)
	var ref v1alpha1.ExternalRef
	if err := kruntime.DefaultUnstructuredConverter.FromUnstructured(fields, &ref); err != nil {
		return external.Query{}, expr.Errorf(field, "its values must be strings")
	}

	query := external.Query{Name: ref.Metadata.Name}
	query.Namespace, err = rd.tenantNamespace(r, ref.Metadata.Namespace)
	if err != nil {
		return external.Query{}, err
	}
	if !r.isList() {
		return query, checkChildName(r, query.Name)
	}
	// The error would quote the values, which may come from a Secret.
	if query.Selector, err = metav1.LabelSelectorAsSelector(ref.Metadata.Selector); err != nil {
		return external.Query{}, expr.Errorf(field+".selector", "it does not yield a valid label selector")
	}
	return query, nil
}
