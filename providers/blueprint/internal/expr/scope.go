package expr

import (
	"maps"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/ext"
)

// A Scope is the variables that an expression may name.
type Scope struct {
	env       *cel.Env
	variables map[string]*Type
	objects   objects
}

var library = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.OptionalTypes(), ext.Strings(), ext.Encoders(), ext.Lists(), ext.Sets(), ext.Math(), ext.TwoVarComprehensions(),
		orderedFunction, cel.CrossTypeNumericComparisons(true), cel.ParserExpressionSizeLimit(maxSource))
})

// NewScope declares variables.
func NewScope(variables map[string]*Type) (*Scope, error) {
	base, err := library()
	if err != nil {
		return nil, err
	}
	s := &Scope{variables: variables, objects: objects{base.CELTypeProvider(), map[string]*Type{}}}
	options := []cel.EnvOption{cel.CustomTypeProvider(s.objects)}
	for name, shape := range variables {
		s.objects.add(shape)
		options = append(options, cel.Variable(name, shape.celType()))
	}
	s.env, err = base.Extend(options...)
	return s, err
}

// With returns a scope that has some more variables.
func (s *Scope) With(variables map[string]*Type) (*Scope, error) {
	if len(variables) == 0 {
		return s, nil
	}
	all := maps.Clone(s.variables)
	maps.Copy(all, variables)
	return NewScope(all)
}

// objects gives the type checker the fields of shapes. When an expression runs, its objects are plain maps.
type objects struct {
	types.Provider
	byName map[string]*Type
}

func (o objects) add(s *Type) {
	if s == nil || o.byName[s.cel.TypeName()] != nil {
		return
	}
	if s.is(types.StructKind) {
		o.byName[s.cel.TypeName()] = s
	}
	o.add(s.items)
	for _, field := range s.fields {
		o.add(field)
	}
}

func (o objects) FindStructType(name string) (*types.Type, bool) {
	if s := o.byName[name]; s != nil {
		return types.NewTypeTypeWithParam(s.cel), true
	}
	return o.Provider.FindStructType(name)
}

func (o objects) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	if s := o.byName[name]; s != nil {
		found, ok := s.fields[field]
		return &types.FieldType{Type: found.celType()}, ok
	}
	return o.Provider.FindStructFieldType(name, field)
}

// shapeOf undoes celType.
func (o objects) shapeOf(t *types.Type) *Type {
	switch t.Kind() {
	case types.ListKind:
		return List(o.shapeOf(t.Parameters()[0]))
	case types.MapKind:
		return Map(o.shapeOf(t.Parameters()[1]))
	case types.StructKind:
		return o.byName[t.TypeName()]
	}
	return map[types.Kind]*Type{types.StringKind: String, types.BoolKind: Bool, types.IntKind: Int, types.DoubleKind: Double}[t.Kind()]
}
