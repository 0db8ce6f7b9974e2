// Passwords serves the tutorial's provider, and has all of Bindery's commands.
package main

import (
	"github.com/bindery-kcp/bindery/docs/examples/passwords"
	"github.com/bindery-kcp/bindery/pkg/cli"
)

func main() { cli.Main(passwords.Provider()) }
