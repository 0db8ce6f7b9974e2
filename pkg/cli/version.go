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
			a.printf("Providers: %s", strings.Join(namesOf(a.providers), ", "))
		},
	}
}

// version is what the go command stamped on the program: a tag, or a commit.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "devel"
}
