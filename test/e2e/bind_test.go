package e2e

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// answer runs a command at a terminal, and types a line.
func answer(t *testing.T, line string, args ...string) program.Outcome {
	t.Helper()
	keyboard, terminal, err := pty.Open()
	must(t, err)
	defer keyboard.Close()
	defer terminal.Close()
	_, err = io.WriteString(keyboard, line+"\n")
	must(t, err)
	cmd := program.Command(t.Context(), t, args...)
	cmd.Stdin = terminal
	out, _ := cmd.CombinedOutput() // The exit code tells.
	return program.Outcome{Code: cmd.ProcessState.ExitCode(), Stdout: string(out)}
}

func TestTenantThatMayOnlyBind(t *testing.T) {
	provider, home := newProvider(t), userOf(t, kcptest.Shared(t).Workspace(t))
	args := []string{"publish", "--export=widgets", "-f", crdFile(t, widgets()), "--claim=secrets"}
	must(t, program.RunAs(t, provider.Config, args...).Is(0))
	tenant := home.User(t, "customer", rbacv1.PolicyRule{APIGroups: []string{"apis.kcp.io"}, Resources: []string{"apibindings"}, Verbs: []string{"create", "get", "update", "delete"}})
	bind := []string{"bind", provider.Path.String() + ":widgets", "--kubeconfig", kcptest.Kubeconfig(t, tenant)}
	must(t, program.Run(t, append(bind, "--accept-claims")...).Is(1, "may not bind"))

	must(t, program.RunAs(t, provider.Config, append(args, "--allow-bind=user:customer")...).Is(0, `allow the user "customer" to bind it`))
	kcptest.Eventually(t, func() error { return answer(t, "no", bind...).Is(1, "secrets (all verbs)", "[y/N]", "not accepted") })
	home.awaitGone(&apisv1alpha1.APIBinding{ObjectMeta: metav1.ObjectMeta{Name: "widgets"}})
	must(t, answer(t, "Yes", bind...).Is(0, "is bound"))
	home.widget("w", "")

	t.Log("a claim that is added later is reported, and accepted by binding again")
	must(t, program.RunAs(t, provider.Config, append(args, "--claim=configmaps=list")...).Is(0, "These tenants have not accepted the claim on configmaps: "+home.Path.String()))
	refused := program.Run(t, bind...)
	must(t, errors.Join(refused.Is(1, "configmaps", "--accept-claims"), same(strings.Contains(refused.Stdout, "secrets"), false)))
	limited := program.Run(t, append(bind, "--accept-claims", "--claim-selector=configmaps:shared=yes")...)
	if can, err := kcpclient.HasV1alpha2(home); !can {
		must(t, errors.Join(err, limited.Is(1, "cannot limit a claim by label")))
		must(t, program.Run(t, append(bind, "--accept-claims")...).Is(0, "configmaps", "is bound"))
		return
	}
	must(t, limited.Is(0, "only with the labels shared=yes"))
	must(t, program.Run(t, bind...).Is(0))
	must(t, program.RunAs(t, provider.Config, append(args, "--claim=configmaps")...).Is(0, "These tenants have not accepted the claim on configmaps"))
	must(t, program.RunAs(t, provider.Config, "doctor").Is(1, "claims are not accepted"))
	must(t, program.Run(t, append(bind, "--accept-claims")...).Is(0, "all verbs; only with the labels shared=yes"))
	must(t, program.RunAs(t, provider.Config, "doctor").Is(0))
	home.create(&corev1.ConfigMap{ObjectMeta: inDefault("private")})
	home.create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "shared", Labels: map[string]string{"shared": "yes"}}})
	reader := startRig(t, provider.Credentials(t, "widgets")).capture(t).APIReader
	kcptest.Eventually(t, func() error {
		var list corev1.ConfigMapList
		return errors.Join(reader.List(t.Context(), &list), same(len(list.Items), 1), contains(fmt.Sprint(list.Items), "shared"))
	})
}
