package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/bindery-kcp/bindery/docs/examples/passwords"
	"github.com/bindery-kcp/bindery/docs/examples/passwords/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	export := newProvider(t).Publish(t, passwords.Provider().Exports[0])
	served, held := userOf(t, export.Tenant(t), v1alpha1.AddToScheme), userOf(t, export.Tenant(t), v1alpha1.AddToScheme)

	// The credentials come from a plugin.
	cfg := export.Credentials(t)
	path := kcptest.Kubeconfig(t, cfg)
	kubeconfig, err := clientcmd.LoadFromFile(path)
	must(t, err)
	answer := writeFile(t, fmt.Sprintf(`{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":%q}}`, cfg.BearerToken))
	kubeconfig.AuthInfos["test"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: "cat", Args: []string{answer}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}}
	must(t, clientcmd.WriteToFile(*kubeconfig, path))

	pprof := program.FreeAddress(t)
	config := writeFile(t, fmt.Sprintf("\ufeff# Settings\r\n---\r\nkubeconfig: %s\r\nproviders: passwords\r\nworkers: 1\r\nqps: 100\r\nburst: 300\r\nlog-format: json\r\npublish: false\r\n"+
		"metrics-bind-address: 0\r\nhealth-probe-bind-address: 0\r\npprof-bind-address: %s\r\nworkspaces: ['root:*', '!%s']\r\naccept-claims: true\r\n", path, pprof, held.Path))
	d := program.Start(t, "BINDERY_CONFIG="+config, "BINDERY_WORKERS=2", "BINDERY_QPS=200", "serve", "--workers=3")
	unserved := &v1alpha1.Password{ObjectMeta: inDefault("db")}
	held.create(unserved)
	served.create(&v1alpha1.Password{ObjectMeta: inDefault("db")})
	served.awaitPassword("db", 32)
	must(t, errors.Join(held.refresh(unserved), same(unserved.Status.SecretName, "")))
	must(t, contains(d.Output(), `"msg":"Starting","version":`, `"workers":"3"`, `"qps":"200"`, `"burst":"300"`))
	for line := range strings.Lines(d.Output()) {
		if !json.Valid([]byte(line)) || strings.Contains(line, cfg.BearerToken) {
			t.Errorf("in the log: %s", line)
		}
	}
	_, err = program.Get(t, pprof, "/debug/pprof/goroutine")
	must(t, err)
}
