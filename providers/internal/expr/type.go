package expr

import "github.com/google/cel-go/common/types"

// A Type is the static type of a JSON value. A nil *Type is valid, and allows any value.
type Type struct {
	cel *types.Type
	// fields is set for an object with known fields.
	fields map[string]*Type
	// items is the type of the items of a list, or of the values of a map.
	items *Type
}

// The scalar types.
var (
	String = &Type{cel: types.StringType}
	Bool   = &Type{cel: types.BoolType}
	Int    = &Type{cel: types.IntType}
	Double = &Type{cel: types.DoubleType}
)

// Object returns the type of an object with known fields. Its name must be unique within a Scope.
func Object(name string, fields map[string]*Type) *Type {
	// No identifier starts with @, so CEL cannot mistake a variable for the name of this type.
	return &Type{cel: types.NewObjectType("@" + name), fields: fields}
}

// List returns the type of a list.
func List(items *Type) *Type {
	return &Type{cel: types.NewListType(items.celType()), items: items}
}

// Map returns the type of an object with arbitrary keys.
func Map(values *Type) *Type {
	return &Type{cel: types.NewMapType(types.StringType, values.celType()), items: values}
}

func (t *Type) celType() *types.Type {
	if t == nil {
		return types.DynType
	}
	return t.cel
}

func (t *Type) is(kind types.Kind) bool {
	return t.celType().Kind() == kind
}

// Field returns the type of a field, and whether a value of type t may have that field.
func (t *Type) Field(name string) (*Type, bool) {
	if t == nil {
		return nil, true
	}
	if t.is(types.MapKind) {
		return t.items, true
	}
	field, ok := t.fields[name]
	return field, ok
}

// Items returns the type of a list's items.
func (t *Type) Items() *Type {
	if t == nil {
		return nil
	}
	return t.items
}

// CoerceNumbers converts integers to floats wherever t expects a double. It changes lists and maps in place.
// JSON decodes 1.0 as an integer, and CEL does no arithmetic that mixes integers and doubles.
func (t *Type) CoerceNumbers(value any) any {
	if t == nil {
		return value
	}

	switch value := value.(type) {
	case int64:
		if t == Double {
			return float64(value)
		}
	case []any:
		for i, item := range value {
			value[i] = t.items.CoerceNumbers(item)
		}
	case map[string]any:
		for key, fieldValue := range value {
			fieldType, _ := t.Field(key)
			value[key] = fieldType.CoerceNumbers(fieldValue)
		}
	}
	return value
}

// accepts reports whether a value of the CEL type got may be stored in a field of type t.
// It compares the items of lists and maps, but not the fields of objects: the API server checks those.
func (t *Type) accepts(got *types.Type) bool {
	if t == nil {
		return true
	}
	if got.TypeName() == types.OptionalType.TypeName() {
		got = got.Parameters()[0]
	}

	if isWrittenAsText(got) {
		return t == String
	}

	switch got.Kind() {
	case types.DynKind, types.NullTypeKind, types.TypeParamKind:
		return true
	case types.ListKind:
		return t.is(types.ListKind) && t.items.accepts(got.Parameters()[0])
	case types.MapKind:
		if t.is(types.StructKind) {
			return true
		}
		return t.is(types.MapKind) && t.items.accepts(got.Parameters()[1])
	case types.StructKind:
		return t.is(types.StructKind) || t.is(types.MapKind)
	case types.IntKind, types.UintKind:
		return t == Int || t == Double
	default:
		return t.is(got.Kind())
	}
}

// String describes the type for an error message.
func (t *Type) String() string {
	if t.is(types.StructKind) {
		return "an object"
	}
	return t.celType().String()
}
