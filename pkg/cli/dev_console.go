package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/pflag"
)

// startDevConsole serves the console for the provider workspace of "dev", until ctx ends.
func (a *app) startDevConsole(ctx context.Context, env *devEnvironment) (link string, _ error) {
	o := &consoleOptions{}
	flags := pflag.NewFlagSet("console", pflag.ContinueOnError)
	o.addFlags(flags, programName(a.providers))
	// The providers' own flags are not added again, since that would reset them.
	o.providers.addNamesFlag(flags, a.providers, "")
	err := flags.Parse([]string{
		"--kubeconfig", env.kubeconfig,
		"--workspace", devProviderPath,
		"--providers", strings.Join(providerNames(env.providers), ","),
	})
	if err := errors.Join(err, o.providers.choose()); err != nil {
		return "", err
	}
	link, _, err = a.startConsole(ctx, o, flags)
	return link, err
}
