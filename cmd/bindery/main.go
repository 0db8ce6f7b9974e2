// Bindery serves APIs to the workspaces of a kcp.
package main

import (
	"github.com/bindery-kcp/bindery/pkg/cli"
	"github.com/bindery-kcp/bindery/providers/blueprint"
	"github.com/bindery-kcp/bindery/providers/capacity"
	"github.com/bindery-kcp/bindery/providers/tenancy"
)

func main() {
	cli.Main(blueprint.Provider(), capacity.Provider(), tenancy.Provider())
}
