package expr

import (
	"maps"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/ext"
	kro "github.com/kubernetes-sigs/kro/pkg/cel/library"
	kubernetes "k8s.io/apiserver/pkg/cel/library"
)

// A Scope is the set of variables that an expression may use.
type Scope struct {
	env       *cel.Env
	variables map[string]*Type
	types     typeProvider
}

// baseEnv returns the CEL environment that every Scope extends. It has the functions and no variables.
var baseEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.OptionalTypes(),
		ext.Strings(),
		ext.Encoders(),
		ext.Lists(),
		ext.Sets(),
		ext.Math(),
		ext.TwoVarComprehensions(),
		ext.Bindings(),
		kubernetes.Lists(),
		kubernetes.Regex(),
		kubernetes.URLs(),
		kubernetes.Quantity(),
		kubernetes.IP(),
		kubernetes.CIDR(),
		kubernetes.SemverLib(),
		// These come from kro, so that an imported definition computes the same values.
		kro.JSON(),
		kro.Hash(),
		kro.Maps(),
		kro.Lists(),
		kro.Random(),
		kro.Omit(),
		backendNamespaceFunction,
		orderedFunction,
		cel.CrossTypeNumericComparisons(true),
		cel.ParserExpressionSizeLimit(maxSourceLength),
	)
})

// NewScope returns a Scope that declares the given variables.
func NewScope(variables map[string]*Type) (*Scope, error) {
	base, err := baseEnv()
	if err != nil {
		return nil, err
	}

	s := &Scope{
		variables: variables,
		types:     typeProvider{Provider: base.CELTypeProvider(), objects: map[string]*Type{}},
	}
	options := []cel.EnvOption{cel.CustomTypeProvider(s.types)}
	for name, t := range variables {
		s.types.register(t)
		options = append(options, cel.Variable(name, t.celType()))
	}
	s.env, err = base.Extend(options...)
	return s, err
}

// With returns a Scope that has the variables of s and the given ones. It does not change s.
func (s *Scope) With(variables map[string]*Type) (*Scope, error) {
	if len(variables) == 0 {
		return s, nil
	}
	all := maps.Clone(s.variables)
	maps.Copy(all, variables)
	return NewScope(all)
}

// A typeProvider tells CEL's type checker which fields each object Type has.
// Only the checker uses it: during evaluation, objects are plain maps.
type typeProvider struct {
	types.Provider
	// objects has the object Types by their CEL name.
	objects map[string]*Type
}

// register adds every object Type that can be reached from t.
func (p typeProvider) register(t *Type) {
	if t == nil || p.objects[t.cel.TypeName()] != nil {
		return
	}
	if t.is(types.StructKind) {
		p.objects[t.cel.TypeName()] = t
	}
	p.register(t.items)
	for _, field := range t.fields {
		p.register(field)
	}
}

// FindStructType implements types.Provider.
func (p typeProvider) FindStructType(name string) (*types.Type, bool) {
	if object := p.objects[name]; object != nil {
		return types.NewTypeTypeWithParam(object.cel), true
	}
	return p.Provider.FindStructType(name)
}

// FindStructFieldType implements types.Provider.
func (p typeProvider) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	if object := p.objects[name]; object != nil {
		fieldType, ok := object.fields[field]
		return &types.FieldType{Type: fieldType.celType()}, ok
	}
	return p.Provider.FindStructFieldType(name, field)
}

// fromCEL returns the Type that corresponds to a CEL type. It is the inverse of Type.celType.
func (p typeProvider) fromCEL(t *types.Type) *Type {
	switch t.Kind() {
	case types.ListKind:
		return List(p.fromCEL(t.Parameters()[0]))
	case types.MapKind:
		return Map(p.fromCEL(t.Parameters()[1]))
	case types.StructKind:
		return p.objects[t.TypeName()]
	case types.StringKind:
		return String
	case types.BoolKind:
		return Bool
	case types.IntKind:
		return Int
	case types.DoubleKind:
		return Double
	default:
		return nil
	}
}
