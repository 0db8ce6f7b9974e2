// Bindery serves APIs to the workspaces of a kcp.
package main

import (
	"github.com/bindery-kcp/bindery/docs/examples/passwords"
	"github.com/bindery-kcp/bindery/pkg/cli"
	"github.com/bindery-kcp/bindery/providers/blueprint"
	"github.com/bindery-kcp/bindery/providers/capacity"
)

func main() { cli.Main(blueprint.Provider(), capacity.Provider(), passwords.Provider()) }
