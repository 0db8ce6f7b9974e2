// Bindery serves APIs to the workspaces of a kcp.
package main

import (
	"github.com/bindery-kcp/bindery/docs/examples/passwords"
	"github.com/bindery-kcp/bindery/pkg/cli"
)

func main() { cli.Main(passwords.Provider()) }
