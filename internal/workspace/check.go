package workspace

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// Check returns an error that names cause and cure unless cfg reaches a kcp
// workspace that its credentials may enter.
func Check(ctx context.Context, cfg *rest.Config) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	client, err := discovery.NewDiscoveryClientForConfig(cfg)
	if err != nil {
		return fmt.Errorf("the credentials cannot be used: %w; mend the kubeconfig", err)
	}
	err = client.RESTClient().Get().AbsPath("/apis/apis.kcp.io/v1alpha1").Do(ctx).Error()
	server, path, _ := Split(cfg.Host) // The client above has accepted the address.
	switch {
	case apierrors.IsForbidden(err):
		// kcp does not tell a missing workspace from a closed one.
		return fmt.Errorf("workspace %s does not exist, or these credentials may not enter it; check the path, or grant \"access\" there", path)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("workspace %s does not exist, or %s is not a kcp; check the path and the server address", path, Redact(server))
	}
	return Explain(err)
}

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
