package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	"github.com/spf13/pflag"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // A kubeconfig can name an auth provider.
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/runtime"
)

// connectionFlags select the server and the workspace that a command works on.
type connectionFlags struct {
	kubeconfig string
	workspace  string

	endpointKubeconfig string
	endpointHosts      []string
	// endpoints is made from those two by validate.
	endpoints kcpclient.EndpointAccess
}

// addFlags adds the flags. role is "provider" or "tenant", for the help text.
func (c *connectionFlags) addFlags(flags *pflag.FlagSet, role string) {
	flags.StringVar(&c.kubeconfig, "kubeconfig", "",
		"kubeconfig `file` (default: $KUBECONFIG, ~/.kube/config, or in-cluster credentials)")
	flags.StringVar(&c.workspace, "workspace", "",
		"`path` of the "+role+" workspace, such as root:acme (default: the one in the kubeconfig)")
	if role != "provider" {
		return
	}
	flags.StringVar(&c.endpointKubeconfig, "endpoint-kubeconfig", "",
		"kubeconfig `file` with the credentials and the CA for the exports' endpoints on kcp's shards (default: --kubeconfig)")
	flags.StringSliceVar(&c.endpointHosts, "endpoint-host", nil,
		"connect to another address than an endpoint's URL names, as `HOST:PORT=HOST:PORT`; can be repeated")
}

func (c *connectionFlags) validate() error {
	errs := errorList{c.parseEndpointFlags()}
	c.workspace = trimRootColon(c.workspace)
	if c.workspace != "" {
		errs.add(kcpapi.ValidatePath(logicalcluster.NewPath(c.workspace)))
	}
	return errs.join()
}

func (c *connectionFlags) parseEndpointFlags() (err error) {
	c.endpoints.Hosts = map[string]string{}
	for _, text := range c.endpointHosts {
		from, to, _ := strings.Cut(strings.TrimSpace(text), "=")
		c.endpoints.Hosts[from] = to
	}
	if err := c.endpoints.Validate(); err != nil {
		return fmt.Errorf("--endpoint-host takes HOST:PORT=HOST:PORT, and %w", err)
	}
	if c.endpointKubeconfig != "" {
		c.endpoints.Config, err = c.loadEndpointKubeconfig()
	}
	return err
}

// applyTo gives a manager's configuration the ways to reach the endpoints, and to reload both kubeconfigs.
func (c *connectionFlags) applyTo(config *runtime.Config) {
	config.ReloadRest = c.loadKubeconfig
	config.EndpointRest = c.endpoints.Config
	config.ReloadEndpointRest = c.loadEndpointKubeconfig
	config.EndpointHosts = c.endpoints.Hosts
}

// connect returns a config for the workspace and its path, after checking that the workspace can be reached.
// The config also works for the URLs of the exports' endpoints.
func (c *connectionFlags) connect(ctx context.Context) (*rest.Config, logicalcluster.Path, error) {
	cfg, path, err := c.connectToWorkspace(ctx)
	if err != nil {
		return nil, path, err
	}
	return c.endpoints.Apply(cfg), path, nil
}

// connectToWorkspace is connect for a manager, which connects to the endpoints by itself.
func (c *connectionFlags) connectToWorkspace(ctx context.Context) (*rest.Config, logicalcluster.Path, error) {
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

func (c *connectionFlags) loadEndpointKubeconfig() (*rest.Config, error) {
	return kcpclient.LoadKubeconfig(c.endpointKubeconfig, "--endpoint-kubeconfig")
}

// trimRootColon accepts a path as "kubectl ws" prints it, with a leading colon.
func trimRootColon(path string) string { return strings.TrimPrefix(path, ":") }
