// Package apierror classifies and explains the errors of an API server.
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

// Explain adds the cure to an error of connection or authentication, and
// returns any other as it is.
func Explain(err error) error {
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the server's certificate is not trusted: %w; check the certificate authority in the kubeconfig", untrusted.Err)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		host := failed.URL
		if u, err := url.Parse(host); err == nil {
			host = u.Host
		}
		return unreachableError{fmt.Errorf("cannot reach the server at %s: %w; check that it runs and that the address is right", host, failed.Err)}
	}
	if apierrors.IsUnauthorized(err) {
		return fmt.Errorf("the server does not accept the credentials (%w); they may have expired, so get new ones", err)
	}
	if err != nil && strings.Contains(err.Error(), "\n") {
		return oneLine{err}
	}
	return err
}

// oneLine holds an error that kcp spread over several lines.
type oneLine struct{ error }

func (e oneLine) Error() string { return strings.Join(strings.Fields(e.error.Error()), " ") }
func (e oneLine) Unwrap() error { return e.error }

// IsOutage is true of an error that says something about the server or the way to it, and nothing about the request.
func IsOutage(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code := status.ErrStatus.Code
		return code == http.StatusUnauthorized || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
	}
	_, unreachable := errors.AsType[*url.Error](err)
	_, explained := errors.AsType[unreachableError](err)
	return unreachable || explained
}

type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }
