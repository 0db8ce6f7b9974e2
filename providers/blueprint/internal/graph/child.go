package graph

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bindery-kcp/bindery/providers/internal/expr"
)

const defaultGeneratedLength = 32

// A childKey identifies a child among those of one instance.
type childKey struct {
	inBackend bool
	kind      schema.GroupKind
	namespace string
	name      string
}

// renderChildren renders one child for each combination of the resource's forEach items, or one if it has no forEach.
func (rd *Renderer) renderChildren(applier Applier, r *Resource) ([]*unstructured.Unstructured, error) {
	lists, err := rd.forEachLists(r)
	if err != nil {
		return nil, err
	}

	count := 1
	for _, list := range lists {
		count = min(count*len(list), maxForEachChildren+1) // The cap keeps the product from overflowing.
	}
	if count > maxForEachChildren || len(rd.Children)+count > maxChildren {
		return nil, expr.Errorf(r.Field, "%w: a forEach may have %d children, and an instance %d",
			expr.ErrLimit, maxForEachChildren, maxChildren)
	}

	var children []*unstructured.Unstructured
	for n := range count {
		rd.setLoopVariables(r, lists, n)
		child, err := rd.renderChild(applier, r)
		if err != nil {
			return nil, err
		}
		children = append(children, child)
	}
	return children, nil
}

// forEachLists evaluates the list of each loop. Null counts as an empty list.
func (rd *Renderer) forEachLists(r *Resource) ([][]any, error) {
	lists := make([][]any, len(r.forEach))
	for i, l := range r.forEach {
		value, err := rd.evaluator.Value(l.items)
		if err != nil {
			return nil, err
		}
		list, isList := value.([]any)
		if value != nil && !isList {
			return nil, expr.Errorf(r.Field+".forEach", "the expression for %s does not yield a list", l.variable)
		}
		lists[i] = list
	}
	return lists, nil
}

// setLoopVariables sets the loop variables to the nth combination of their items. The last loop varies fastest.
func (rd *Renderer) setLoopVariables(r *Resource, lists [][]any, n int) {
	for i := len(lists) - 1; i >= 0; i-- {
		list := lists[i]
		rd.evaluator.Variables[r.forEach[i].variable] = list[n%len(list)]
		n /= len(list)
	}
}

func (rd *Renderer) renderChild(applier Applier, r *Resource) (*unstructured.Unstructured, error) {
	generated, err := rd.generateValues(applier, r)
	if err != nil {
		return nil, err
	}

	value, err := rd.evaluator.Value(r.template)
	if err != nil {
		return nil, err
	}
	fields, _ := value.(map[string]any)
	child := &unstructured.Unstructured{Object: fields}
	if err := rd.checkChild(r, child); err != nil {
		return nil, err
	}

	for key, value := range generated {
		unstructured.RemoveNestedField(fields, "stringData", key)
		encoded := base64.StdEncoding.EncodeToString([]byte(value))
		if err := unstructured.SetNestedField(fields, encoded, "data", key); err != nil {
			return nil, expr.Errorf(r.Field+".template.data", "it is not a map")
		}
	}
	return child, nil
}

// checkChild checks the metadata of a rendered child, and that no earlier child is the same object.
func (rd *Renderer) checkChild(r *Resource, child *unstructured.Unstructured) error {
	for _, field := range []string{"labels", "annotations"} {
		if _, _, err := unstructured.NestedStringMap(child.Object, "metadata", field); err != nil {
			return expr.Errorf(r.Field+".template.metadata."+field, "its values must be strings")
		}
	}

	namespace, err := rd.tenantNamespace(r, child.GetNamespace())
	if err != nil {
		return err
	}
	child.SetNamespace(namespace)

	// Two templates for one object would overwrite each other on every reconcile.
	key := childKey{inBackend: r.InBackend(), kind: r.Kind.GroupKind(), namespace: namespace, name: child.GetName()}
	if rd.rendered.Has(key) {
		return expr.Errorf(r.Field+".template.metadata.name", "two children would be the %s %q", r.Kind.Kind, key.name)
	}
	rd.rendered.Insert(key)

	return checkChildName(r, key.name)
}

func checkChildName(r *Resource, name string) error {
	if name == "" || len(name) > 253 || len(content.IsPathSegmentName(name)) > 0 {
		return expr.Errorf(r.contentField()+".metadata.name", "it does not yield a valid name")
	}
	return nil
}

// generateValues returns the generated values of a Secret, and sets the variable "generated" to them.
// A value that the Secret already has is kept, even if the Blueprint now asks for another length.
func (rd *Renderer) generateValues(applier Applier, r *Resource) (map[string]string, error) {
	if len(r.Generate) == 0 {
		return nil, nil
	}

	key, err := rd.renderKey(r)
	if err != nil {
		return nil, err
	}
	existing, err := applier.SecretData(r, key)
	if err != nil {
		return nil, err
	}

	values := map[string]string{}
	for key, options := range r.Generate {
		values[key] = string(existing[key])
		if values[key] == "" {
			values[key] = randomString(int(cmp.Or(options.Length, defaultGeneratedLength)))
		}
	}
	rd.evaluator.Variables["generated"] = values
	return values, nil
}

func (rd *Renderer) renderKey(r *Resource) (key types.NamespacedName, err error) {
	metadata, err := rd.evaluator.Value(r.key)
	if err != nil {
		return key, err
	}
	named := unstructured.Unstructured{Object: map[string]any{"metadata": metadata}}
	key.Name = named.GetName()
	key.Namespace, err = rd.tenantNamespace(r, named.GetNamespace())
	return key, cmp.Or(err, checkChildName(r, key.Name))
}

func randomString(length int) string {
	text := ""
	for len(text) < length {
		text += rand.Text()
	}
	return text[:length]
}
