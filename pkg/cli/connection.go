package cli

import (
	"context"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	"github.com/spf13/pflag"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // Kubeconfigs may name an auth provider.
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/survey"
)

// A connection is the flags that say which workspace to talk to.
type connection struct{ kubeconfig, workspace string }

func (c *connection) addFlags(flags *pflag.FlagSet, role string) {
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: $KUBECONFIG, ~/.kube/config, or in-cluster credentials)")
	flags.StringVar(&c.workspace, "workspace", "", "`path` of the "+role+" workspace, such as root:acme (default: the one in the kubeconfig)")
}

func (c *connection) check() error {
	// "kubectl ws" writes absolute paths with a leading colon.
	if c.workspace = strings.TrimPrefix(c.workspace, ":"); c.workspace == "" {
		return nil
	}
	return kcpapi.ValidatePath(logicalcluster.NewPath(c.workspace))
}

// open returns a config for the workspace, once the server has shown that it works.
func (c *connection) open(ctx context.Context) (*rest.Config, logicalcluster.Path, error) {
	cfg, path, err := c.resolve()
	if err != nil {
		return nil, path, err
	}
	return cfg, path, kcpclient.CheckWorkspace(ctx, cfg)
}

// survey is open for a command that looks at a provider workspace.
func (c *connection) survey(ctx context.Context) (*survey.Workspace, error) {
	cfg, _, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	return survey.Open(cfg)
}

func (c *connection) resolve() (*rest.Config, logicalcluster.Path, error) {
	cfg, err := c.load()
	if err != nil {
		return nil, logicalcluster.None, err
	}
	return kcpapi.WorkspaceConfig(cfg, c.workspace)
}

func (c *connection) load() (*rest.Config, error) {
	return kcpclient.LoadKubeconfig(c.kubeconfig, "--kubeconfig")
}
