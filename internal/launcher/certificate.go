package launcher

import (
	"errors"
	"os"
	"path/filepath"

	"k8s.io/client-go/util/cert"
)

// WriteCertificate writes a self-signed serving certificate for 127.0.0.1 into dir, as tls.crt, tls.key
// and ca.crt. It is valid for a year.
func WriteCertificate(dir string) error {
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "tls.crt"), chain, 0o600),
		os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600),
		os.WriteFile(filepath.Join(dir, "ca.crt"), chain, 0o600), // The chain includes its CA.
	)
}
