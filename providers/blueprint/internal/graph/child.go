package graph

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bindery-kcp/bindery/providers/blueprint/internal/expr"
)

func (p *Renderer) expand(world Applier, r *Resource) (children []*unstructured.Unstructured, _ error) {
	lists, count := make([][]any, len(r.forEach)), 1
	for i, l := range r.forEach {
		value, err := p.run.Value(l.items)
		var isList bool
		if lists[i], isList = value.([]any); err != nil || value != nil && !isList {
			return nil, cmp.Or(err, expr.Errorf(r.Field+".forEach", "%s is not given a list", l.variable))
		}
		count = min(count*len(lists[i]), maxEach+1)
	}
	if count > maxEach || len(p.Children)+count > maxChildren {
		return nil, expr.Errorf(r.Field, "%w: a forEach may have %d children, and an instance %d", expr.ErrLimit, maxEach, maxChildren)
	}
	for n := range count {
		for i := len(lists) - 1; i >= 0; i-- {
			p.run.Variables[r.forEach[i].variable], n = lists[i][n%len(lists[i])], n/len(lists[i])
		}
		child, err := p.child(world, r)
		if err != nil {
			return nil, err
		}
		children = append(children, child)
	}
	return children, nil
}

func (p *Renderer) child(world Applier, r *Resource) (*unstructured.Unstructured, error) {
	generated, err := p.generate(world, r)
	if err != nil {
		return nil, err
	}
	value, err := p.run.Value(r.template)
	if err != nil {
		return nil, err
	}
	fields, _ := value.(map[string]any)
	child := &unstructured.Unstructured{Object: fields}
	if err := p.check(r, child); err != nil {
		return nil, err
	}
	for key, value := range generated {
		unstructured.RemoveNestedField(fields, "stringData", key)
		if unstructured.SetNestedField(fields, base64.StdEncoding.EncodeToString([]byte(value)), "data", key) != nil {
			return nil, expr.Errorf(r.Field+".template.data", "it is not a map")
		}
	}
	return child, nil
}

func checkName(r *Resource, name string) error {
	if name == "" || len(name) > 253 || len(content.IsPathSegmentName(name)) > 0 {
		return expr.Errorf(r.Field+".template.metadata.name", "it does not yield a valid name")
	}
	return nil
}

func (p *Renderer) check(r *Resource, child *unstructured.Unstructured) error {
	for _, marks := range []string{"labels", "annotations"} {
		if _, _, err := unstructured.NestedStringMap(child.Object, "metadata", marks); err != nil {
			return expr.Errorf(r.Field+".template.metadata."+marks, "its values must be strings")
		}
	}
	// Two entries for one object would overwrite each other without end.
	identity := fmt.Sprint(r.InBackend(), r.Kind.GroupKind(), " ", child.GetName())
	if p.names.Has(identity) {
		return expr.Errorf(r.Field+".template.metadata.name", "two children would be the %s %q", r.Kind.Kind, child.GetName())
	}
	p.names.Insert(identity)
	return checkName(r, child.GetName())
}

// generate keeps the values that are stored, even if their length has been changed since.
func (p *Renderer) generate(world Applier, r *Resource) (map[string]string, error) {
	if len(r.Generate) == 0 {
		return nil, nil
	}
	value, err := p.run.Value(r.name)
	name, _ := value.(string)
	if err := cmp.Or(err, checkName(r, name)); err != nil {
		return nil, err
	}
	stored, err := world.SecretData(r, name)
	values := map[string]string{}
	for key, wanted := range r.Generate {
		if values[key] = string(stored[key]); values[key] == "" {
			values[key] = random(int(cmp.Or(wanted.Length, 32)))
		}
	}
	p.run.Variables["generated"] = values
	return values, err
}

func random(length int) (text string) {
	for len(text) < length {
		text += rand.Text()
	}
	return text[:length]
}
