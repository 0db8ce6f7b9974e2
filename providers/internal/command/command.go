// Package command has what the services' own commands, and their checks for "bindery doctor", share.
package command

import (
	"fmt"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	"github.com/spf13/pflag"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/providers/internal/printable"
)

// A Connection has the flags with which a command reaches the provider workspace.
type Connection struct {
	kubeconfig string
	workspace  string
}

// AddFlags adds the flags.
func (c *Connection) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: $KUBECONFIG, ~/.kube/config, or in-cluster credentials)")
	flags.StringVar(&c.workspace, "workspace", "",
		"`path` of the provider workspace, such as root:acme (default: the one in the kubeconfig)")
}

// Arguments returns the flags that are set, each after a space and quoted for a shell.
func (c *Connection) Arguments() string {
	return argument("kubeconfig", c.kubeconfig) + argument("workspace", c.workspace)
}

func argument(flag, value string) string {
	if value == "" {
		return ""
	}
	return fmt.Sprintf(" --%s '%s'", flag, strings.ReplaceAll(printable.Line(value), "'", `'\''`))
}

// NewClient returns a client of the provider workspace, for the given types.
func (c *Connection) NewClient(types ...func(*kruntime.Scheme) error) (client.Client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	cfg, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig()
	if err != nil {
		return nil, err
	}
	if c.workspace != "" {
		path, isValid := logicalcluster.NewValidatedPath(strings.TrimPrefix(c.workspace, ":"))
		if !isValid {
			return nil, fmt.Errorf("--workspace %q is not a path, such as root:provider", c.workspace)
		}
		server, _, _ := strings.Cut(cfg.Host, "/clusters/")
		cfg.Host = strings.TrimSuffix(server, "/") + path.RequestPath()
	}
	return NewClient(cfg, types...)
}

// NewClient returns a client for the given types.
func NewClient(cfg *rest.Config, types ...func(*kruntime.Scheme) error) (client.Client, error) {
	scheme := kruntime.NewScheme()
	builder := kruntime.NewSchemeBuilder(types...)
	if err := builder.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return client.New(cfg, client.Options{Scheme: scheme})
}
