package graph

import (
	"errors"

	"github.com/bindery-kcp/bindery/providers/internal/expr"
)

// Status evaluates the status fields that the Blueprint defines, and leaves out those that cannot be evaluated.
// failures has an error for each that does not merely wait for a field or a resource. Call it last, after Run.
func (rd *Renderer) Status() (fields map[string]any, failures []error) {
	// Type checking alone does not hide the data of Secrets, because dyn() gets around it.
	for name := range rd.graph.secretVariables {
		switch value := rd.evaluator.Variables[name].(type) {
		case []any:
			for i := range value {
				value[i] = metadataOnly(value[i])
			}
		case map[string]any:
			rd.evaluator.Variables[name] = metadataOnly(value)
		}
	}

	rd.evaluator.OnFailedField = func(err error) {
		if failure, ok := errors.AsType[*expr.Error](err); ok && !rd.waitsForData(failure) {
			failures = append(failures, rd.redactStatus(failure))
		}
	}
	value, _ := rd.evaluator.Value(rd.graph.status) // With OnFailedField, an object does not fail.
	fields, _ = value.(map[string]any)
	return fields, failures
}

// waitsForData reports whether an expression has failed on a missing field, or on a resource that has no object now.
func (rd *Renderer) waitsForData(failure *expr.Error) bool {
	for name := range failure.Variables {
		if _, isSet := rd.evaluator.Variables[name]; !isSet {
			return true
		}
	}
	return failure.IsMissingField()
}

// redactStatus is redact for an expression that reads an object which may have a Secret's values in it.
func (rd *Renderer) redactStatus(failure *expr.Error) error {
	for _, r := range rd.graph.Resources {
		if r.Sensitive && failure.Variables.Has(r.ID) && !errors.Is(failure, expr.ErrLimit) {
			return withheld(failure)
		}
	}
	return failure
}

// metadataOnly returns a Secret without its data.
func metadataOnly(secret any) any {
	fields, _ := secret.(map[string]any)
	metadata, _ := fields["metadata"].(map[string]any)
	return map[string]any{"apiVersion": "v1", "kind": "Secret", "metadata": metadata}
}
