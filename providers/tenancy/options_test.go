package tenancy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestValidateFlags(t *testing.T) {
	cases := map[string]struct{ arg, want string }{
		"a server with a port":        {"--tenancy-server=https://kcp.example.com:6443/", "<nil>"},
		"a server without TLS":        {"--tenancy-server=http://kcp.example.com", "--tenancy-server"},
		"a server with a workspace":   {"--tenancy-server=https://kcp.example.com/clusters/root", "--tenancy-server"},
		"a server with credentials":   {"--tenancy-server=https://user@kcp.example.com", "--tenancy-server"},
		"a short token lifetime":      {"--tenancy-kubeconfig-lifetime=9m", "--tenancy-kubeconfig-lifetime"},
		"no room for a workspace":     {"--tenancy-max-per-parent=0", "--tenancy-max-per-parent"},
		"spaces around default names": {"--default-tenants=a, b", "<nil>"},
		"an invalid default name":     {"--default-tenants=a,B", `--default-tenants: "B"`},
		"a wildcard as the parent":    {"--default-tenants-parent=*", "--default-tenants-parent"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			o := defaultOptions()
			flags := pflag.NewFlagSet("", pflag.ContinueOnError)
			o.addFlags(flags)
			if err := flags.Parse([]string{tc.arg}); err != nil {
				t.Fatal(err)
			}
			if got := fmt.Sprint(o.validate()); !strings.Contains(got, tc.want) {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}
