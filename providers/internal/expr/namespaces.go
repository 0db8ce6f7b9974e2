package expr

import (
	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// backendNamespaceFunction declares backendNamespaceOf, a method of the value that WithBackendNamespaces returns.
var backendNamespaceFunction = cel.Function("backendNamespaceOf", cel.MemberOverload(
	"backend_namespace_of",
	[]*cel.Type{cel.DynType, cel.StringType},
	cel.StringType,
	cel.BinaryBinding(backendNamespaceOf),
))

// A namespaceMapper is an object that also knows the names of one tenant's namespaces in a backend.
type namespaceMapper struct {
	traits.Mapper
	counterpartOf func(tenantNamespace string) string
}

// WithBackendNamespaces returns the value for a variable that has the given fields and the method backendNamespaceOf.
func WithBackendNamespaces(fields map[string]any, counterpartOf func(tenantNamespace string) string) ref.Val {
	return namespaceMapper{Mapper: types.NewStringInterfaceMap(types.DefaultTypeAdapter, fields), counterpartOf: counterpartOf}
}

func backendNamespaceOf(target, tenantNamespace ref.Val) ref.Val {
	mapper, ok := target.(namespaceMapper)
	if !ok {
		return types.NewErr("only the variable bindery has the method backendNamespaceOf")
	}
	return types.String(mapper.counterpartOf(stringOf(tenantNamespace)))
}
