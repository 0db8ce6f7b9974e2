package mapping

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/providers/internal/dropped"
)

var (
	// denial matches how a server introduces the message of a webhook or a policy, with their names.
	denial = regexp.MustCompile(`(?s)^.*?(admission webhook "[^"]*" denied the request|ValidatingAdmissionPolicy '.*' denied request):?\s*`)
	// exceededQuota matches how it introduces what a quota lacks, with the quota's name.
	exceededQuota    = regexp.MustCompile(`(?s)^.*?(exceeded|failed) quota: [^,:]*[,:]\s*`)
	backendNamespace = regexp.MustCompile(`bindery-[0-9a-f]{32}`)
	tenantSuffix     = regexp.MustCompile(`-[0-9a-f]{16}\b`)
)

// A Refusal is the backend's refusal of a copy, in words for the tenant.
type Refusal struct {
	// Reason is Invalid, Denied, QuotaExceeded or FieldsDropped.
	Reason  string
	Message string
}

// Explain returns the Refusal for the error of applying a copy. It returns false for an error that is none of the
// tenant's business, such as missing RBAC.
func (m *Mapping) Explain(err error, copied *unstructured.Unstructured, in Inputs) (Refusal, bool) {
	statusErr, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return Refusal{}, false
	}
	text := statusErr.ErrStatus.Message
	var refusal Refusal
	switch {
	case denial.MatchString(text):
		refusal = Refusal{Reason: "Denied", Message: denial.ReplaceAllString(text, "")}
	case apierrors.IsForbidden(err) && exceededQuota.MatchString(text):
		refusal = Refusal{Reason: "QuotaExceeded", Message: "it would exceed a quota: " + exceededQuota.ReplaceAllString(text, "")}
	case apierrors.IsInvalid(err) && statusErr.ErrStatus.Details != nil:
		refusal = Refusal{Reason: "Invalid", Message: m.describeCauses(statusErr.ErrStatus.Details.Causes, copied)}
	case apierrors.IsRequestEntityTooLargeError(err):
		refusal = Refusal{Reason: "Invalid", Message: "it is too large"}
	default:
		return Refusal{}, false
	}

	if isSecret(copied) && refusal.Reason == "Denied" {
		refusal.Message = "the reason is withheld, since it may quote the Secret"
	}
	subject := "this object"
	if copied.GroupVersionKind() != m.SourceKind() {
		subject = fmt.Sprintf("the %s %q", copied.GetKind(), copied.GetName())
	}
	cause := m.withoutBackendNames(refusal.Message, in)
	cause = strings.TrimSuffix(m.withoutProvidersValues(cause, copied), ".")
	refusal.Message = fmt.Sprintf("The provider refuses %s: %.900s.", subject, cause)
	return refusal, true
}

func isSecret(obj *unstructured.Unstructured) bool {
	return obj.GroupVersionKind().GroupKind() == schema.GroupKind{Kind: "Secret"}
}

// describeCauses leaves out what a server says of a Secret's fields or of the provider's, since it quotes their values.
func (m *Mapping) describeCauses(causes []metav1.StatusCause, copied *unstructured.Unstructured) string {
	var parts []string
	for _, cause := range causes {
		switch {
		case cause.Field == "" || cause.Field == "<nil>": // The server only says that it has skipped further rules.
			if len(causes) == 1 {
				parts = append(parts, cause.Message)
			}
		case isSecret(copied):
			parts = append(parts, fmt.Sprintf("%s (%s)", cause.Field, cause.Type))
		case copied.GroupVersionKind() == m.SourceKind() && m.isHiddenOrSet(pathOf(cause.Field)):
			parts = append(parts, "a field that the provider sets is not valid")
		default:
			parts = append(parts, cause.Field+": "+cause.Message)
		}
	}
	return strings.Join(slices.Compact(parts), "; ")
}

// withoutBackendNames replaces the names that an object has in the backend by those that the tenant knows.
func (m *Mapping) withoutBackendNames(text string, in Inputs) string {
	namespace := in.Object.GetNamespace()
	text = backendNamespace.ReplaceAllStringFunc(text, func(found string) string {
		if namespace != "" && found == in.BackendNamespaceOf(namespace) {
			return namespace
		}
		return "(a namespace)"
	})
	if namespace == "" {
		text = tenantSuffix.ReplaceAllString(text, "")
	}
	kind := in.Object.GroupVersionKind()
	text = strings.ReplaceAll(text, m.Spec.Source.Group, kind.Group)
	return regexp.MustCompile(`\b`+regexp.QuoteMeta(m.Spec.Source.Kind)+`\b`).ReplaceAllLiteralString(text, kind.Kind)
}

// shortestHiddenValue is the length below which a value is taken for an ordinary word, and not for something to hide.
const shortestHiddenValue = 6

// withoutProvidersValues replaces the strings that spec.set has put into a copy. A rule on their parent, or a webhook, may quote them.
func (m *Mapping) withoutProvidersValues(text string, copied *unstructured.Unstructured) string {
	var values []string
	for _, a := range m.assignments {
		values = append(values, a.path.stringsIn(copied.Object)...)
	}
	// One value may contain another.
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	for _, value := range values {
		if len(value) >= shortestHiddenValue {
			text = strings.ReplaceAll(text, value, "(the provider's value)")
		}
	}
	return text
}

// ExplainDropped returns the Refusal for the fields of a copy that the backend has not stored, or false if there are none.
func (m *Mapping) ExplainDropped(sent, stored *unstructured.Unstructured) (Refusal, bool) {
	fields := dropped.Fields(sent, stored)
	if len(fields) == 0 {
		return Refusal{}, false
	}
	for i, field := range fields {
		if m.isHiddenOrSet(pathOf(field)) {
			fields[i] = "a field that the provider sets"
		}
	}
	message := fmt.Sprintf("The provider no longer supports, and ignores: %.900s.", strings.Join(slices.Compact(fields), ", "))
	return Refusal{Reason: "FieldsDropped", Message: message}, true
}
