package capacity

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/bindery-kcp/bindery/providers/capacity/internal/gateway"
)

const inventoryFlag = "capacity-inventory"

// options has the values of the provider's flags.
type options struct {
	inventoryFile string
	maxRemoval    int
	gateway       gateway.Server
}

func defaultOptions() *options {
	return &options{maxRemoval: 25, gateway: gateway.Server{Address: "0", Rate: 50}}
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.inventoryFile, inventoryFlag, o.inventoryFile,
		"YAML or JSON `file` that lists the stock, and is watched (default: the stock stays as it is)")
	flags.IntVar(&o.maxRemoval, "capacity-max-removal", o.maxRemoval,
		"`percent` of the stock that one change of that file may remove without confirmation")
	flags.StringVar(&o.gateway.Address, "capacity-gateway-bind-address", o.gateway.Address,
		"`address` at which peers can buy; 0 turns it off")
	flags.StringVar(&o.gateway.CertDir, "capacity-gateway-cert-dir", o.gateway.CertDir,
		"`folder` with tls.crt and tls.key for the gateway")
	flags.IntVar(&o.gateway.Rate, "capacity-gateway-rate", o.gateway.Rate,
		"`calls` per second that one peer may make to one replica")
}

func (o *options) gatewayEnabled() bool {
	return o.gateway.Address != "0" && o.gateway.Address != ""
}

func (o *options) validate() error {
	var errs []error
	if o.maxRemoval < 0 || o.maxRemoval > 100 {
		errs = append(errs, errors.New("--capacity-max-removal must be from 0 to 100"))
	}
	if o.gateway.Rate < 1 || o.gateway.Rate > 1e6 {
		errs = append(errs, errors.New("--capacity-gateway-rate must be from 1 to a million"))
	}
	if o.gatewayEnabled() && o.gateway.CertDir == "" {
		errs = append(errs, errors.New(
			"--capacity-gateway-bind-address needs --capacity-gateway-cert-dir, since the gateway speaks only TLS"))
	}
	return errors.Join(errs...)
}
