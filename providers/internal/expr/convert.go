package expr

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"sync"

	"github.com/google/cel-go/common/types"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// FromSchema returns the type of the values that an OpenAPI schema allows. The name must be unique within a Scope.
func FromSchema(name string, s *apiextensionsv1.JSONSchemaProps) *Type {
	if ptr.Deref(s.XPreserveUnknownFields, false) || s.XEmbeddedResource || s.Nullable {
		return nil
	}

	switch {
	case s.Type == "array" && s.Items != nil && s.Items.Schema != nil:
		return List(FromSchema(name+"[]", s.Items.Schema))
	case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		return Map(FromSchema(name+"{}", s.AdditionalProperties.Schema))
	case s.Type == "object" && s.AdditionalProperties == nil:
		fields := map[string]*Type{}
		for key, field := range s.Properties {
			fields[key] = FromSchema(name+"."+key, &field)
		}
		return Object(name, fields)
	case s.Type == "string":
		return String
	case s.Type == "boolean":
		return Bool
	case s.Type == "integer":
		return Int
	case s.Type == "number":
		return Double
	default:
		return nil
	}
}

// structTypes caches the Type of each Go struct. All Blueprints share it, since most use the same few kinds.
var structTypes = struct {
	sync.Mutex
	known map[reflect.Type]*Type
}{known: map[reflect.Type]*Type{}}

// FromGoType returns the type of the JSON that a Go type is encoded as.
func FromGoType(t reflect.Type) *Type {
	structTypes.Lock()
	defer structTypes.Unlock()
	return fromGoTypeLocked(t)
}

func fromGoTypeLocked(t reflect.Type) *Type {
	if known, ok := structTypes.known[t]; ok {
		return known
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		return nil // A type such as Quantity or IntOrString chooses its own encoding.
	}

	switch t.Kind() {
	case reflect.Pointer:
		return fromGoTypeLocked(t.Elem())
	case reflect.String:
		return String
	case reflect.Bool:
		return Bool
	case reflect.Int32, reflect.Int64:
		return Int
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return String // JSON has []byte as base64.
		}
		return List(fromGoTypeLocked(t.Elem()))
	case reflect.Map:
		return Map(fromGoTypeLocked(t.Elem()))
	case reflect.Struct:
		return fromStructLocked(t)
	default:
		return nil
	}
}

func fromStructLocked(t reflect.Type) *Type {
	object := Object(strings.TrimPrefix(t.PkgPath(), "k8s.io/api/")+"."+t.Name(), map[string]*Type{})
	// Cache the object before its fields are converted, so that a recursive struct does not recurse for ever.
	structTypes.known[t] = object

	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "" && field.Anonymous:
			maps.Copy(object.fields, fromGoTypeLocked(field.Type).fields)
		case name != "" && name != "-":
			object.fields[name] = fromGoTypeLocked(field.Type)
		}
	}
	return object
}

// FromCRD returns the type of a custom kind's objects, given their schema. The name must be unique within a Scope.
func FromCRD(name string, s *apiextensionsv1.JSONSchemaProps) *Type {
	t := FromSchema(name, s)
	if !t.is(types.StructKind) {
		return nil
	}
	t.fields["apiVersion"] = String
	t.fields["kind"] = String
	t.fields["metadata"] = FromGoType(reflect.TypeFor[metav1.ObjectMeta]())
	return t
}
