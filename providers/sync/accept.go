package sync

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/sync/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/command"
	"github.com/bindery-kcp/bindery/providers/internal/printable"
)

type acceptOptions struct {
	connection command.Connection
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
			c, err := o.connection.NewClient(v1alpha1.AddToScheme)
			if err != nil {
				return err
			}
			return accept(cmd.Context(), cmd.OutOrStdout(), c, args[0], o.id)
		},
	}
	o.connection.AddFlags(cmd.Flags())
	cmd.Flags().StringVar(&o.id, "id", "", "accept only if status.held.id is still this `ID`")
	return cmd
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
		fmt.Fprintf(out, "Accepted: %s\n", printable.Line(finding))
	}
	return nil
}
