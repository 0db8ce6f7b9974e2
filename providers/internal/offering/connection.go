package offering

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Connection has the flags with which a provider's own command reaches the provider workspace.
type Connection struct {
	kubeconfig string
	context    string
	workspace  string
}

// AddFlags adds the flags.
func (c *Connection) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: $KUBECONFIG, ~/.kube/config, or in-cluster credentials)")
	flags.StringVar(&c.context, "context", "", "`name` of the kubeconfig's context to use")
	flags.StringVar(&c.workspace, "workspace", "",
		"`path` of the provider workspace, such as root:acme (default: the one in the kubeconfig)")
}

// Arguments returns the flags that are set, each after a space and quoted for a shell.
func (c *Connection) Arguments() string {
	var arguments strings.Builder
	for _, flag := range [][2]string{{"kubeconfig", c.kubeconfig}, {"context", c.context}, {"workspace", c.workspace}} {
		if name, value := flag[0], flag[1]; value != "" {
			fmt.Fprintf(&arguments, " --%s '%s'", name, strings.ReplaceAll(Printable(value), "'", `'\''`))
		}
	}
	return arguments.String()
}

// NewClient returns a client for the core types, and for those that addToScheme registers.
func (c *Connection) NewClient(addToScheme func(*kruntime.Scheme) error) (client.Client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: c.context}
	cfg, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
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
	scheme := kruntime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), addToScheme(scheme)); err != nil {
		return nil, err
	}
	return client.New(cfg, client.Options{Scheme: scheme})
}

// Printable returns a text as one line that cannot control a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if strconv.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
