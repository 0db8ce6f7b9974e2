package expr

import (
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	kubernetes "k8s.io/apiserver/pkg/cel"
)

// ErrNoJSONForm is wrapped by the error for an expression whose result JSON cannot hold.
var ErrNoJSONForm = errors.New("JSON cannot hold it")

// textTypes are the CEL types that are written as strings.
var textTypes = []*types.Type{
	types.BytesType, types.TimestampType, types.DurationType,
	kubernetes.QuantityType, kubernetes.URLType, kubernetes.IPType, kubernetes.CIDRType, kubernetes.SemverType,
}

func isWrittenAsText(t ref.Type) bool {
	for _, textType := range textTypes {
		if t.TypeName() == textType.TypeName() {
			return true
		}
	}
	return false
}

// textOf returns the string that stands for a value of one of the textTypes, in the form that Kubernetes' APIs use.
func textOf(value ref.Val) (text string, ok bool) {
	if !isWrittenAsText(value.Type()) {
		return "", false
	}
	switch value := value.(type) {
	case types.Bytes:
		return base64.StdEncoding.EncodeToString(value), true
	case types.Timestamp:
		return value.UTC().Format(time.RFC3339Nano), true
	case fmt.Stringer:
		return value.String(), true
	default:
		return "", false
	}
}

// checkJSONForm returns an error if a value of the type, or one inside it, can never be written as JSON.
func checkJSONForm(t *types.Type) error {
	if t.Kind() == types.TypeKind {
		return fmt.Errorf("the result has a type as a value, and %w", ErrNoJSONForm)
	}
	if t.Kind() == types.MapKind && !mayBeString(t.Parameters()[0]) {
		return fmt.Errorf("the result has a map whose keys are %s, and %w; use string(...) on them", t.Parameters()[0], ErrNoJSONForm)
	}
	for _, parameter := range t.Parameters() {
		if err := checkJSONForm(parameter); err != nil {
			return err
		}
	}
	return nil
}

func mayBeString(t *types.Type) bool {
	return t.Kind() == types.StringKind || t.Kind() == types.DynKind || t.Kind() == types.TypeParamKind
}
