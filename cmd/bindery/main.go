// Bindery is a controller manager that serves APIs to the workspaces of a kcp. This binary is the command
// line of package cli with the built-in providers.
package main

import (
	"github.com/bindery-kcp/bindery/pkg/cli"
	"github.com/bindery-kcp/bindery/providers/blueprint"
	"github.com/bindery-kcp/bindery/providers/capacity"
	"github.com/bindery-kcp/bindery/providers/sync"
	"github.com/bindery-kcp/bindery/providers/tenancy"
)

func main() {
	cli.Main(blueprint.Provider(), capacity.Provider(), sync.Provider(), tenancy.Provider())
}
