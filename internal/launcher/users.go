package launcher

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"sync"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// A certificateAuthority signs client certificates. Its key is never written to disk.
type certificateAuthority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// clientCA is shared by all servers of this process, so that a user's certificate works on every shard and
// after a restart.
var clientCA = sync.OnceValues(func() (certificateAuthority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return certificateAuthority{}, err
	}
	config := cert.Config{CommonName: "bindery-users", NotBefore: time.Now().Add(-time.Hour)}
	certificate, err := cert.NewSelfSignedCACert(config, key)
	return certificateAuthority{certificate: certificate, key: key}, err
})

func writeClientCA(path string) error {
	ca, err := clientCA()
	if err != nil {
		return err
	}
	return os.WriteFile(path, encodeCertificate(ca.certificate.Raw), 0o600)
}

// UserCertificate returns a client certificate and its key, in PEM. Every kcp that this process starts
// accepts it as the named user, for a day.
func UserCertificate(name string) (certificate, key []byte, _ error) {
	ca, err := clientCA()
	if err != nil {
		return nil, nil, err
	}
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}

	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		NotAfter:    time.Now().Add(24 * time.Hour),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, ca.certificate, private.Public(), ca.key)
	if err != nil {
		return nil, nil, err
	}
	key, err = keyutil.MarshalPrivateKeyToPEM(private)
	if err != nil {
		return nil, nil, err
	}
	return encodeCertificate(signed), key, nil
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der})
}
