package apierror

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"syscall"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestExplainAndIsOutage(t *testing.T) {
	refused := &url.Error{Op: "Get", URL: "https://127.0.0.1:1/clusters/root?x=y", Err: syscall.ECONNREFUSED}
	untrusted := &url.Error{Op: "Get", Err: &tls.CertificateVerificationError{Err: x509.UnknownAuthorityError{}}}
	secrets := schema.GroupResource{Resource: "secrets"}

	for reason, c := range map[string]struct {
		err        error
		wantText   string
		wantCause  error
		wantOutage bool
	}{
		"a connection error names only the host": {
			err:        fmt.Errorf("listing: %w", refused),
			wantText:   "cannot reach the server at 127.0.0.1:1: connection refused; check that it runs",
			wantCause:  syscall.ECONNREFUSED,
			wantOutage: true,
		},
		"an unknown CA is not called unreachable": {
			err: untrusted, wantText: "the server's certificate is not trusted", wantCause: x509.UnknownAuthorityError{},
		},
		"credentials can be rotated": {
			err: apierrors.NewUnauthorized("no"), wantText: "the server does not accept the credentials", wantOutage: true,
		},
		"throttling passes":        {err: apierrors.NewTooManyRequests("later", 1), wantText: "later", wantOutage: true},
		"a server error passes":    {err: apierrors.NewServiceUnavailable("down"), wantText: "down", wantOutage: true},
		"404 is about the request": {err: apierrors.NewNotFound(secrets, "a"), wantText: `secrets "a" not found`},
		"403 is about the request": {err: apierrors.NewForbidden(secrets, "", io.EOF), wantText: "secrets is forbidden"},
		"several lines become one": {err: fmt.Errorf("a\n\tb: %w", io.EOF), wantText: "a b: EOF", wantCause: io.EOF},
	} {
		t.Run(reason, func(t *testing.T) {
			got := Explain(c.err)
			if !strings.HasPrefix(got.Error(), c.wantText) {
				t.Errorf("got %q, want the prefix %q", got, c.wantText)
			}
			if c.wantCause != nil && !errors.Is(got, c.wantCause) {
				t.Errorf("%v does not wrap %v", got, c.wantCause)
			}
			if IsOutage(got) != c.wantOutage {
				t.Errorf("IsOutage is %t, want %t", !c.wantOutage, c.wantOutage)
			}
		})
	}

	if !IsOutage(refused) {
		t.Error("a connection error that is not explained is no outage")
	}
	if Explain(nil) != nil || IsOutage(nil) {
		t.Error("nil is treated as an error")
	}
}
