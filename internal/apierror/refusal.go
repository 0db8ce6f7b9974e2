package apierror

import (
	"errors"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A Refusal is a kind of admission control that has refused a write. Its values are used as condition reasons.
type Refusal string

// An API server's answer names these refusals only in its message.
const (
	QuotaExceeded        Refusal = "QuotaExceeded"
	NamespaceTerminating Refusal = "NamespaceTerminating"
	// AdmissionDenied means that a webhook or a ValidatingAdmissionPolicy has denied the write.
	AdmissionDenied Refusal = "AdmissionDenied"
	// WebhookFailed means that a webhook could not be called.
	WebhookFailed Refusal = "WebhookFailed"
)

var (
	quotaMessage  = regexp.MustCompile(`is forbidden: (exceeded quota|failed quota|status unknown for quota): `)
	deniedMessage = regexp.MustCompile(`^admission webhook ".*" denied the request|is forbidden: ValidatingAdmissionPolicy `)
)

// RefusalOf returns what has refused a write, or "" if err is about something else.
func RefusalOf(err error) Refusal {
	answer, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return ""
	}
	message := answer.ErrStatus.Message
	switch {
	case deniedMessage.MatchString(message):
		return AdmissionDenied
	case strings.HasPrefix(message, "Internal error occurred: failed calling webhook"):
		return WebhookFailed
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return NamespaceTerminating
	case quotaMessage.MatchString(message):
		return QuotaExceeded
	default:
		return ""
	}
}
