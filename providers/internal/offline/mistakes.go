// Package offline has what the built-in services' commands need to check a file as a server would, without one.
package offline

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"

	"github.com/bindery-kcp/bindery/providers/internal/expr"
)

// DecodeStrict decodes the fields of an object into a Go value, so that a misspelt field is an error.
func DecodeStrict(fields map[string]any, into any) error {
	text, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	strictErrs, err := kjson.UnmarshalStrict(text, into)
	for i, strictErr := range strictErrs {
		if fieldErr, ok := errors.AsType[kjson.FieldError](strictErr); ok {
			strictErrs[i] = expr.Errorf(fieldErr.FieldPath(), "there is no such field")
		}
	}
	return errors.Join(append(strictErrs, err)...)
}

// Mistakes returns the parts of a joined error. A part that is about no field has an empty Field.
func Mistakes(err error) []*expr.Error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var all []*expr.Error
		for _, part := range joined.Unwrap() {
			all = append(all, Mistakes(part)...)
		}
		return all
	}
	if mistake, ok := errors.AsType[*expr.Error](err); ok {
		return []*expr.Error{mistake}
	}
	if err != nil {
		return []*expr.Error{{Err: err}}
	}
	return nil
}

func fromFieldErrors(errs field.ErrorList) []*expr.Error {
	var mistakes []*expr.Error
	for _, err := range errs {
		// The value may be a whole schema, and a rule's compiler quotes its source on further lines.
		err.BadValue = field.OmitValueType{}
		firstLine, _, _ := strings.Cut(err.ErrorBody(), "\n")
		mistakes = append(mistakes, &expr.Error{Field: err.Field, Err: errors.New(firstLine)})
	}
	slices.SortStableFunc(mistakes, func(a, b *expr.Error) int { return strings.Compare(a.Field, b.Field) })
	return mistakes
}
