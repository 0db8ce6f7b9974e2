// Package apierror classifies the errors that an API server or the connection to it returns, and rewords
// them for operators. The runtime uses it for logs and readiness, and the commands for their messages.
package apierror

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Explain adds what to do next to a TLS, connection or authentication error, and joins the lines of a
// multi-line error. It returns any other error, and nil, unchanged.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf(
			"the server's certificate is not trusted: %w; check the certificate authority (CA) in the kubeconfig",
			untrusted.Err)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return explainUnreachable(failed)
	}
	if _, isExplained := errors.AsType[unauthorizedError](err); apierrors.IsUnauthorized(err) && !isExplained {
		return unauthorizedError{fmt.Errorf("the server does not accept the credentials (%w); they may have expired, so get new ones", err)}
	}
	if strings.Contains(err.Error(), "\n") {
		return singleLineError{err}
	}
	return err
}

// IsOutage reports whether err is about the server or the connection, and not about the request, so that
// the same request may succeed later. That includes 401, because credentials can be rotated.
func IsOutage(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		if RefusalOf(err) != "" {
			return false // A webhook fails with 500, and can deny with any code.
		}
		code := status.ErrStatus.Code
		return code == http.StatusUnauthorized ||
			code == http.StatusTooManyRequests ||
			code >= http.StatusInternalServerError
	}
	_, unreachable := errors.AsType[*url.Error](err)
	_, explained := errors.AsType[unreachableError](err)
	return unreachable || explained
}

// IsObjectNotFound reports whether err says that one named object does not exist. apierrors.IsNotFound is also
// true of a 404 for a whole kind, which kcp returns while it starts, and which says nothing about the object.
func IsObjectNotFound(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	details := status.ErrStatus.Details
	return details != nil && details.Name != ""
}

// explainUnreachable names only the host, because the rest of the request's URL does not help the reader.
func explainUnreachable(failed *url.Error) error {
	host := failed.URL
	if parsed, err := url.Parse(failed.URL); err == nil {
		host = parsed.Host
	}
	return unreachableError{fmt.Errorf(
		"cannot reach the server at %s: %w; check that it runs and that the address is right", host, failed.Err)}
}

// unreachableError marks an explained connection error. IsOutage needs the mark, because the explanation
// no longer wraps the *url.Error.
type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

// unauthorizedError marks an explained 401, so that it is not explained twice.
type unauthorizedError struct{ error }

func (e unauthorizedError) Unwrap() error { return e.error }

// singleLineError prints on one line an error that kcp has spread over several.
type singleLineError struct{ error }

func (e singleLineError) Error() string { return strings.Join(strings.Fields(e.error.Error()), " ") }
func (e singleLineError) Unwrap() error { return e.error }
