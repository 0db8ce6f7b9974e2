package cli

import (
	"context"
	"fmt"
	"net"
	"strconv"
)

// isDisabled reports whether the value of a bind address flag turns its server off.
func isDisabled(address string) bool { return address == "0" || address == "" }

// validateAddress checks the syntax of the value of a bind address flag.
func validateAddress(flag, address string) error {
	if isDisabled(address) {
		return nil
	}
	invalid := fmt.Errorf("--%s %q is not HOST:PORT, :PORT or 0", flag, address)
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return invalid
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return invalid
	}
	return nil
}

// checkAddressFree checks that a server could listen on the value of a bind address flag.
func checkAddressFree(ctx context.Context, flag, address string) error {
	if isDisabled(address) {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("%w; stop the process that uses the port, or give --%s another address (0 turns it off)", err, flag)
	}
	return listener.Close()
}
