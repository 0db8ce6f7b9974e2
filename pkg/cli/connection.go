package cli

import (
	"context"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	"github.com/spf13/pflag"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // A kubeconfig can name an auth provider.
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/survey"
)

// connectionFlags select the server and the workspace that a command works on.
type connectionFlags struct {
	kubeconfig string
	workspace  string
}

// addFlags adds the flags. role is "provider" or "tenant", for the help text.
func (c *connectionFlags) addFlags(flags *pflag.FlagSet, role string) {
	flags.StringVar(&c.kubeconfig, "kubeconfig", "",
		"kubeconfig `file` (default: $KUBECONFIG, ~/.kube/config, or in-cluster credentials)")
	flags.StringVar(&c.workspace, "workspace", "",
		"`path` of the "+role+" workspace, such as root:acme (default: the one in the kubeconfig)")
}

func (c *connectionFlags) validate() error {
	c.workspace = trimRootColon(c.workspace)
	if c.workspace == "" {
		return nil
	}
	return kcpapi.ValidatePath(logicalcluster.NewPath(c.workspace))
}

// connect returns a config for the workspace and its path, after checking that the workspace can be reached.
func (c *connectionFlags) connect(ctx context.Context) (*rest.Config, logicalcluster.Path, error) {
	cfg, err := c.loadKubeconfig()
	if err != nil {
		return nil, logicalcluster.None, err
	}
	cfg, path, err := kcpapi.WorkspaceConfig(cfg, c.workspace)
	if err != nil {
		return nil, path, err
	}
	return cfg, path, kcpclient.CheckWorkspace(ctx, cfg)
}

// openSurvey is connect for the commands that inspect a provider workspace.
func (c *connectionFlags) openSurvey(ctx context.Context) (*survey.Workspace, error) {
	cfg, _, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	return survey.Open(cfg)
}

func (c *connectionFlags) loadKubeconfig() (*rest.Config, error) {
	return kcpclient.LoadKubeconfig(c.kubeconfig, "--kubeconfig")
}

// trimRootColon accepts a path as "kubectl ws" prints it, with a leading colon.
func trimRootColon(path string) string { return strings.TrimPrefix(path, ":") }
