package blueprint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/rollout"
	"github.com/bindery-kcp/bindery/providers/internal/command"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/providers/internal/printable"
)

func newRolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rollout",
		Short:   "Follow and steer the rollout of a Blueprint",
		Example: "  bindery rollout status webapps --watch",
	}
	cmd.AddCommand(
		newRolloutStatusCommand(),
		newControlCommand("approve", "Start the wave that waits for approval", approve),
		newControlCommand("pause", "Upgrade no more instances, in this rollout and in later ones", pause),
		newControlCommand("resume", "Go on after a pause or a halt, or start again after a rollback", resume),
		newSkipCommand(),
		newControlCommand("undo", "Take all instances back to what they had before the rollout", undo),
	)
	return cmd
}

// A controlRequest is what a command steers a rollout by.
type controlRequest struct {
	status       *v1alpha1.RolloutStatus
	irreversible rollout.Irreversible
	// controls is what the command edits.
	controls *rollout.Controls
}

// A controlFunc edits the controls of a rollout, and returns what to tell the user.
type controlFunc func(controlRequest) (string, error)

func newControlCommand(name, short string, edit controlFunc) *cobra.Command {
	var connection command.Connection
	cmd := &cobra.Command{
		Use:     name + " NAME",
		Short:   short,
		Example: "  bindery rollout " + name + " webapps --workspace root:provider",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := connection.NewClient(v1alpha1.AddToScheme)
			if err != nil {
				return err
			}
			message, err := control(cmd.Context(), c, args[0], edit)
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), printable.Line(message))
			}
			return err
		},
	}
	connection.AddFlags(cmd.Flags())
	return cmd
}

// control stores a request on a Blueprint. The leader acts on it, even if none runs now.
func control(ctx context.Context, c client.Client, name string, edit controlFunc) (message string, err error) {
	irreversible, err := irreversibleVersions(ctx, c, name)
	if err != nil {
		return "", err
	}
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		b, err := getBlueprint(ctx, c, name)
		if err != nil {
			return err
		}
		if b.Status.Rollout == nil {
			return errNoRollout(b)
		}
		controls := rollout.ControlsOf(b)
		message, err = edit(controlRequest{status: b.Status.Rollout, irreversible: irreversible, controls: &controls})
		if err != nil {
			return err
		}
		if _, err := rollout.Compile(b.Spec.Rollout); err != nil && !controls.Undo {
			message += ". But the rollout makes no progress until its spec is valid again: " + err.Error()
		}
		patch := client.MergeFromWithOptions(b.DeepCopy(), client.MergeFromWithOptimisticLock{})
		controls.WriteTo(b)
		return c.Patch(ctx, b, patch)
	})
	return message, err
}

var errNotProviderWorkspace = errors.New("this workspace has no Blueprints; name the provider workspace with --workspace")

func getBlueprint(ctx context.Context, c client.Reader, name string) (*v1alpha1.Blueprint, error) {
	b := &v1alpha1.Blueprint{}
	err := c.Get(ctx, client.ObjectKey{Name: name}, b)
	if meta.IsNoMatchError(err) {
		return nil, errNotProviderWorkspace
	}
	return b, err
}

func errNoRollout(b *v1alpha1.Blueprint) error {
	if b.Spec.Rollout != nil {
		return fmt.Errorf(`the spec.rollout of %s is not in service yet; "kubectl get blueprints" shows why`, b.Name)
	}
	return fmt.Errorf("the Blueprint %s has no spec.rollout, so each change reaches all tenants at once", b.Name)
}

func irreversibleVersions(ctx context.Context, c client.Reader, name string) (rollout.Irreversible, error) {
	var revisions v1alpha1.BlueprintRevisionList
	err := c.List(ctx, &revisions, client.MatchingLabels{v1alpha1.BlueprintLabel: name})
	if meta.IsNoMatchError(err) {
		return nil, errNotProviderWorkspace
	}
	var versions rollout.Irreversible
	for _, revision := range revisions.Items {
		var spec v1alpha1.BlueprintSpec
		if json.Unmarshal([]byte(revision.Spec.Definition), &spec) == nil && spec.Irreversible {
			versions = append(versions, spec.Version)
		}
	}
	return versions, err
}

func approve(req controlRequest) (string, error) {
	if req.status.Phase != v1alpha1.RolloutAwaitingApproval {
		return "", fmt.Errorf("no wave waits for approval; the rollout is %s", req.status.Phase)
	}
	if !slices.Contains(req.controls.Approved, req.status.Wave) {
		req.controls.Approved = append(req.controls.Approved, req.status.Wave)
	}
	return fmt.Sprintf("Approved the wave %q for %s", req.status.Wave, rollout.Describe(req.status.To)), nil
}

func pause(req controlRequest) (string, error) {
	req.controls.Paused = true
	return `Paused. Upgrades that have begun go on, and no other begins until "rollout resume"`, nil
}

func resume(req controlRequest) (string, error) {
	wasPaused := req.controls.Paused
	req.controls.Paused = false
	switch {
	case req.status.Phase == v1alpha1.RolloutHalted:
		req.controls.Resumes = req.status.Resumes + 1
		return "Resumed. If too many instances are still failing, the rollout halts again", nil
	case wasPaused:
		return "Resumed", nil
	case req.status.Phase == v1alpha1.RolloutRolledBack:
		req.controls.Resumes = req.status.Resumes + 1
		return fmt.Sprintf("Rolling out %s again, from the first wave", rollout.Describe(req.status.To)), nil
	default:
		return fmt.Sprintf("There is nothing to resume: the rollout is %s", req.status.Phase), nil
	}
}

func undo(req controlRequest) (string, error) {
	if err := rollout.CheckUndo(req.status, req.irreversible); err != nil {
		return "", err
	}
	req.controls.Undo = true
	return fmt.Sprintf("Taking all instances back to %s", rollout.Describe(req.status.From)), nil
}

func newSkipCommand() *cobra.Command {
	var tenants []string
	cmd := newControlCommand("skip", "Leave tenants out of this rollout, and go on if they have halted it",
		func(req controlRequest) (string, error) { return skip(req, tenants) })
	cmd.Example += " --tenant root:acme"
	cmd.Flags().StringSliceVar(&tenants, "tenant", nil, "`paths` of the tenants, patterns of those, or cluster IDs")
	cobra.CheckErr(cmd.MarkFlagRequired("tenant"))
	return cmd
}

func skip(req controlRequest, tenants []string) (string, error) {
	excludes := func(pattern string) bool { return strings.Contains(pattern, "!") }
	if len(tenants) == 0 || slices.ContainsFunc(tenants, excludes) {
		return "", errors.New("--tenant needs the tenants to skip; a pattern with a ! cannot be used")
	}
	if _, err := offering.CompileWorkspaces("--tenant", tenants); err != nil {
		return "", err
	}
	if rollout.HasEnded(req.status) {
		return "", fmt.Errorf("no rollout is under way; the last one is %s", req.status.Phase)
	}
	req.controls.Skipped = sets.List(sets.New(req.controls.Skipped...).Insert(tenants...))
	if req.status.Phase == v1alpha1.RolloutHalted {
		req.controls.Resumes = req.status.Resumes + 1
	}
	return fmt.Sprintf(`Skipping the tenants that match %s until the next rollout. "rollout status" shows how many instances those have`,
		strings.Join(tenants, ", ")), nil
}
