package capacity

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestValidateFlags(t *testing.T) {
	cases := map[string]struct{ args, want string }{
		"the defaults":           {"", "<nil>"},
		"a percentage above 100": {"--capacity-max-removal=101", "--capacity-max-removal"},
		"a rate of zero":         {"--capacity-gateway-rate=0", "--capacity-gateway-rate"},
		"a gateway without a certificate": {
			"--capacity-gateway-bind-address=127.0.0.1:8443",
			"--capacity-gateway-cert-dir",
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			o := defaultOptions()
			flags := pflag.NewFlagSet("", pflag.ContinueOnError)
			o.addFlags(flags)
			if err := flags.Parse(strings.Fields(tc.args)); err != nil {
				t.Fatal(err)
			}
			if got := fmt.Sprint(o.validate()); !strings.Contains(got, tc.want) {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}
