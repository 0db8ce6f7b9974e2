package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	"github.com/spf13/pflag"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // Kubeconfigs may name an auth provider.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bindery-kcp/bindery/internal/workspace"
)

// A connection is the flags that say which workspace to talk to.
type connection struct{ kubeconfig, workspace string }

func (c *connection) addFlags(flags *pflag.FlagSet, role string) {
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: $KUBECONFIG, ~/.kube/config, or in-cluster credentials)")
	flags.StringVar(&c.workspace, "workspace", "", "`path` of the "+role+" workspace, such as root:acme (default: the one in the kubeconfig)")
}

// open returns a config for the workspace, once the server has shown that it works.
func (c *connection) open(ctx context.Context) (*rest.Config, logicalcluster.Path, error) {
	if c.workspace != "" {
		// "kubectl ws" writes absolute paths with a leading colon.
		c.workspace = strings.TrimPrefix(c.workspace, ":")
		if err := workspace.Validate(logicalcluster.NewPath(c.workspace)); err != nil {
			return nil, logicalcluster.None, usageError{err}
		}
	}
	cfg, err := c.load()
	if err != nil {
		return nil, logicalcluster.None, err
	}
	cfg, path, err := workspace.Config(cfg, c.workspace)
	if err != nil {
		return nil, path, err
	}
	return cfg, path, workspace.Check(ctx, cfg)
}

func (c *connection) load() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.WarnIfAllMissing, rules.MigrationRules = c.kubeconfig, false, nil
	files := strings.Join(rules.GetLoadingPrecedence(), ", ")
	cfg, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	switch {
	case err == nil:
		return cfg, nil
	case errors.Is(err, fs.ErrNotExist) && !clientcmd.IsConfigurationInvalid(err):
		return nil, fmt.Errorf("the kubeconfig %s does not exist; give the right path with --kubeconfig", files)
	case clientcmd.IsEmptyConfig(err):
		return nil, fmt.Errorf("found no kubeconfig with a current context in %s; give one with --kubeconfig or KUBECONFIG", files)
	}
	// The parser's own words can quote the file, and so a token in it.
	cause, _, _ := strings.Cut(strings.Join(strings.Fields(err.Error()), " "), " of type ")
	return nil, fmt.Errorf("the kubeconfig %s is broken: %s; mend it, or give another with --kubeconfig", files, cause)
}
