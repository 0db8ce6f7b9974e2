package launcher

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"os"
	"sync"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// An authority signs the client certificates of users. Its key is never stored.
type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// usersAuthority is one for the process, so that its users work on every shard and after a restart.
var usersAuthority = sync.OnceValues(func() (a authority, err error) {
	if a.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err == nil {
		a.certificate, err = cert.NewSelfSignedCACert(cert.Config{CommonName: "bindery-users", NotBefore: time.Now().Add(-time.Hour)}, a.key)
	}
	return a, err
})

func writeUsersAuthority(path string) error {
	a, err := usersAuthority()
	if err != nil {
		return err
	}
	return os.WriteFile(path, encodeCertificate(a.certificate.Raw), 0o600)
}

// UserCertificate returns a client certificate that every kcp of this process accepts, for a day.
func UserCertificate(name string) (certificate, key []byte, _ error) {
	a, errAuthority := usersAuthority()
	private, errKey := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(errAuthority, errKey); err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(24 * time.Hour), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	signed, errSign := x509.CreateCertificate(rand.Reader, template, a.certificate, private.Public(), a.key)
	key, errKey = keyutil.MarshalPrivateKeyToPEM(private)
	return encodeCertificate(signed), key, errors.Join(errSign, errKey)
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der})
}
