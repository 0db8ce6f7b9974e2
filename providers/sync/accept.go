package sync

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/sync/v1alpha1"
)

type acceptOptions struct {
	kubeconfig string
	context    string
	workspace  string
	id         string
}

func newAcceptCommand() *cobra.Command {
	o := &acceptOptions{}
	cmd := &cobra.Command{
		Use:   "accept NAME",
		Short: "Publish the schema that a SyncedResource holds back",
		Long: `Print the findings that hold back the new schema of a SyncedResource, and accept them.

It accepts exactly those findings. A later change of the schema is held again.`,
		Example: "  bindery sync accept certificates --workspace root:provider",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := o.newClient()
			if err != nil {
				return err
			}
			return accept(cmd.Context(), cmd.OutOrStdout(), c, args[0], o.id)
		},
	}
	cmd.Flags().StringVar(&o.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: as for kubectl)")
	cmd.Flags().StringVar(&o.context, "context", "", "`name` of the kubeconfig's context to use")
	cmd.Flags().StringVar(&o.workspace, "workspace", "", "`path` of the provider workspace (default: the one in the kubeconfig)")
	cmd.Flags().StringVar(&o.id, "id", "", "accept only if status.held.id is still this `ID`")
	return cmd
}

func (o *acceptOptions) newClient() (client.Client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: o.context}
	cfg, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	if err != nil {
		return nil, err
	}
	if o.workspace != "" {
		path, isValid := logicalcluster.NewValidatedPath(o.workspace)
		if !isValid {
			return nil, fmt.Errorf("--workspace %q is not a path, such as root:provider", o.workspace)
		}
		server, _, _ := strings.Cut(cfg.Host, "/clusters/")
		cfg.Host = strings.TrimSuffix(server, "/") + path.RequestPath()
	}
	scheme := kruntime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return client.New(cfg, client.Options{Scheme: scheme})
}

func accept(ctx context.Context, out io.Writer, c client.Client, name, expectedID string) error {
	var resource v1alpha1.SyncedResource
	err := c.Get(ctx, client.ObjectKey{Name: name}, &resource)
	if meta.IsNoMatchError(err) {
		return errors.New("this workspace has no SyncedResources; name the provider workspace with --workspace")
	}
	if err != nil {
		return err
	}
	held := resource.Status.Held
	if held == nil {
		fmt.Fprintf(out, "%s holds no schema back\n", name)
		return nil
	}
	if expectedID != "" && expectedID != held.ID {
		return fmt.Errorf("the findings of %s have changed, and have the ID %q now; read its status.held again", name, held.ID)
	}

	patch := client.MergeFrom(resource.DeepCopy())
	metav1.SetMetaDataAnnotation(&resource.ObjectMeta, v1alpha1.AcceptAnnotation, held.ID)
	if err := c.Patch(ctx, &resource, patch); err != nil {
		return err
	}
	for _, finding := range held.Findings {
		fmt.Fprintf(out, "Accepted: %s\n", strings.Map(printable, finding))
	}
	return nil
}

// printable keeps what an operator's CRD says from controlling the terminal.
func printable(r rune) rune {
	if strconv.IsPrint(r) {
		return r
	}
	return ' '
}
