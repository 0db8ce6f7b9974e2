package expr

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"sync"

	"github.com/google/cel-go/common/types"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// A Shape is what is known of a JSON value before there is one. A nil Shape may be anything.
type Type struct {
	cel *types.Type
	// fields is set for an object with known fields, and items for a list or a map.
	fields map[string]*Type
	items  *Type
}

// These are the shapes of single values.
var (
	String = &Type{cel: types.StringType}
	Bool   = &Type{cel: types.BoolType}
	Int    = &Type{cel: types.IntType}
	Double = &Type{cel: types.DoubleType}
)

// Object returns the shape of an object with known fields. Its name must be unique within a Scope.
func Object(name string, fields map[string]*Type) *Type {
	// No identifier can be taken for a name with this mark.
	return &Type{cel: types.NewObjectType("@" + name), fields: fields}
}

// List returns the shape of a list.
func List(items *Type) *Type { return &Type{cel: types.NewListType(items.celType()), items: items} }

// Map returns the shape of an object with any keys.
func Map(values *Type) *Type {
	return &Type{cel: types.NewMapType(types.StringType, values.celType()), items: values}
}

func (s *Type) celType() *types.Type {
	if s == nil {
		return types.DynType
	}
	return s.cel
}

func (s *Type) is(kind types.Kind) bool { return s.celType().Kind() == kind }

// Field returns the shape of a field, and whether there may be one of that name.
func (s *Type) Field(name string) (*Type, bool) {
	switch {
	case s == nil:
		return nil, true
	case s.is(types.MapKind):
		return s.items, true
	}
	field, ok := s.fields[name]
	return field, ok
}

// Items returns the shape of a list's items.
func (s *Type) Items() *Type {
	if s == nil {
		return nil
	}
	return s.items
}

// FromSchema returns the shape of the values that a schema allows.
func FromSchema(name string, s *apiextensionsv1.JSONSchemaProps) *Type {
	switch {
	case s.XPreserveUnknownFields != nil && *s.XPreserveUnknownFields || s.Nullable:
		return nil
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
	}
	return map[string]*Type{"string": String, "boolean": Bool, "integer": Int, "number": Double}[s.Type]
}

// goShapes is shared by all Blueprints, since most use the same few kinds.
var goShapes = struct {
	sync.Mutex
	known map[reflect.Type]*Type
}{known: map[reflect.Type]*Type{}}

// FromType returns the shape of a Go type's JSON.
func FromType(t reflect.Type) *Type {
	goShapes.Lock()
	defer goShapes.Unlock()
	return fromType(t)
}

func fromType(t reflect.Type) *Type {
	if known, ok := goShapes.known[t]; ok {
		return known
	}
	switch kind := t.Kind(); {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()):
		return nil
	case kind == reflect.Pointer:
		return fromType(t.Elem())
	case kind == reflect.String, kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return String
	case kind == reflect.Slice:
		return List(fromType(t.Elem()))
	case kind == reflect.Map:
		return Map(fromType(t.Elem()))
	case kind != reflect.Struct:
		return map[reflect.Kind]*Type{reflect.Bool: Bool, reflect.Int32: Int, reflect.Int64: Int}[kind]
	}
	s := Object(strings.TrimPrefix(t.PkgPath(), "k8s.io/api/")+"."+t.Name(), map[string]*Type{})
	goShapes.known[t] = s
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" && field.Anonymous {
			maps.Copy(s.fields, fromType(field.Type).fields)
		} else if name != "" && name != "-" {
			s.fields[name] = fromType(field.Type)
		}
	}
	return s
}

// Settle turns whole numbers into doubles where the shape has those. JSON does not tell the two apart, and CEL does.
func (s *Type) CoerceNumbers(value any) any {
	if s == nil {
		return value
	}
	switch value := value.(type) {
	case int64:
		if s == Double {
			return float64(value)
		}
	case []any:
		for i, item := range value {
			value[i] = s.items.CoerceNumbers(item)
		}
	case map[string]any:
		for key, inner := range value {
			field, _ := s.Field(key)
			value[key] = field.CoerceNumbers(inner)
		}
	}
	return value
}

// accepts looks as deep as both sides are lists or maps. The server checks the rest.
func (s *Type) accepts(t *types.Type) bool {
	if t.TypeName() == types.OptionalType.TypeName() {
		t = t.Parameters()[0]
	}
	switch kind := t.Kind(); {
	case s == nil || kind == types.DynKind || kind == types.NullTypeKind || kind == types.TypeParamKind:
		return true
	case kind == types.ListKind:
		return s.is(kind) && s.items.accepts(t.Parameters()[0])
	case kind == types.MapKind:
		return s.is(types.StructKind) || s.is(kind) && s.items.accepts(t.Parameters()[1])
	case kind == types.StructKind:
		return s.is(kind) || s.is(types.MapKind)
	case kind == types.IntKind || kind == types.UintKind:
		return s == Int || s == Double
	default:
		return s.is(kind)
	}
}

func (s *Type) String() string {
	if s.is(types.StructKind) {
		return "an object"
	}
	return s.celType().String()
}
