package cli

import (
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print build information",
		Example: a.examples("version"),
		Args:    cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			a.printf("%s %s (%s, %s/%s)", a.name, version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			a.printf("Providers: %s", strings.Join(providerNames(a.providers), ", "))
		},
	}
}

// version returns the module version that the go command has stamped on the binary: a tag, or a
// pseudo-version with the commit.
func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok || !strings.HasPrefix(info.Main.Version, "v") {
		return "devel"
	}
	return info.Main.Version
}
