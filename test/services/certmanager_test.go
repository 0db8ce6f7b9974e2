//go:build certmanager

package services

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// runCertManager installs cert-manager's CRDs from its module, and runs its controllers. It returns the CRDs' folder.
func runCertManager(t *testing.T, cluster *place) (crdFolder string) {
	binary := program.Tool(t, "cert-manager")
	locate := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/cert-manager/cert-manager")
	locate.Dir = "../tools/cert-manager"
	locate.Env = append(os.Environ(), "GOWORK=off")
	module := program.Finish(t, locate)
	must(t, module.Is(0))
	crdFolder = filepath.Join(strings.TrimSpace(module.Stdout), "deploy", "crds")
	crds, err := filepath.Glob(filepath.Join(crdFolder, "*.yaml"))
	must(t, err)
	for _, path := range crds {
		cluster.apply(file(t, path)).await("{.status.conditions}", `.*"status":"True","type":"Established".*`)
	}

	controller := exec.CommandContext(t.Context(), binary)
	controller.Env = []string{"KUBECONFIG=" + kcptest.Kubeconfig(t, cluster.Config)}
	program.StartCommand(t, controller)
	cluster.apply("---\n{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: platform}, spec: {selfSigned: {}}}").isReady()
	return crdFolder
}

// awaitCertificate waits until a Secret has a key, and a certificate for it that is valid for a host.
func awaitCertificate(secret object, host string) {
	secret.t.Helper()
	kcptest.Eventually(secret.t, func() error {
		certificate, certificateErr := base64.StdEncoding.DecodeString(secret.get(`{.data.tls\.crt}`))
		key, keyErr := base64.StdEncoding.DecodeString(secret.get(`{.data.tls\.key}`))
		pair, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return errors.Join(certificateErr, keyErr, err)
		}
		return pair.Leaf.VerifyHostname(host)
	})
}

func TestCertManagerIssuesTenantsCertificates(t *testing.T) {
	const example = "../../docs/examples/sync/certificates.yaml"
	s := newSyncer(t)
	crdFolder := runCertManager(t, s.cluster)
	must(t, program.Run(t, "sync", "check", example, "--crd", crdFolder).Is(0, "certificates is valid"))
	s.serve(file(t, example))
	tenant, other := s.tenant("certs"), s.tenant("certs")
	const text = "---\n{apiVersion: certs.example.com/v1, kind: Certificate, metadata: {name: web}, spec: {secretName: web-tls, dnsNames: [%s]}}"

	t.Log("two tenants use the same names")
	certificate := tenant.apply(fmt.Sprintf(text, "a.example.com")).isReady()
	other.apply(fmt.Sprintf(text, "b.example.com")).isReady()
	secret := tenant.object("v1", "Secret", "web-tls")
	awaitCertificate(secret, "a.example.com")
	awaitCertificate(other.object("v1", "Secret", "web-tls"), "b.example.com")
	secret.is("{.type}", "kubernetes.io/tls")

	t.Log("a changed spec is reissued")
	certificate.merge("spec: {dnsNames: [c.example.com]}")
	certificate.isReady().await("{.status.revision}", "2")
	awaitCertificate(secret, "c.example.com")

	t.Log("an idle minute has no write")
	certificate.await("{.status.conditions[*].type}", `Ready \S+Synced|\S+Synced Ready`)
	before := s.writes.Load()
	time.Sleep(time.Minute) // No event could show that a timer has caused no write.
	if writes := s.writes.Load() - before; writes > 0 {
		t.Errorf("there were %d writes", writes)
	}

	certificate.remove()
	certificate.await(name, gone)
	secret.await(name, gone)
	tenant.backend().object("cert-manager.io/v1", "Certificate", "web").is(name, gone)
	if logs := s.logs.String(); strings.Contains(logs, "forbidden") {
		t.Errorf("a right is missing:\n%s", logs)
	}
}
