// Passwords is the program that the end-to-end tests run: the tutorial's provider, with the default names for its Lease and roles.
package main

import (
	"github.com/bindery-kcp/bindery/docs/examples/passwords"
	"github.com/bindery-kcp/bindery/pkg/cli"
)

func main() {
	p := passwords.Provider()
	p.ProgramName = ""
	cli.Main(p)
}
