package apierror

import (
	"errors"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestARefusalIsRecognizedAndIsNoOutage(t *testing.T) {
	forbidden := func(cause string) *apierrors.StatusError {
		return apierrors.NewForbidden(corev1.Resource("secrets"), "s", errors.New(cause))
	}
	terminating := forbidden("unable to create new content")
	terminating.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause}}
	denied := &apierrors.StatusError{ErrStatus: metav1.Status{
		Code:    http.StatusServiceUnavailable,
		Message: `admission webhook "no.example.com" denied the request: no`,
	}}

	for err, want := range map[error]Refusal{
		forbidden("exceeded quota: q, requested: count/secrets=1"):                     QuotaExceeded,
		forbidden("ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no"): AdmissionDenied,
		forbidden("access denied"): "",
		terminating:                NamespaceTerminating,
		denied:                     AdmissionDenied,
		apierrors.NewInternalError(errors.New(`failed calling webhook "down.example.com": timeout`)): WebhookFailed,
	} {
		if got := RefusalOf(err); got != want || IsOutage(err) {
			t.Errorf("%v: got %q, want %q; it is an outage: %t", err, got, want, IsOutage(err))
		}
	}
}
