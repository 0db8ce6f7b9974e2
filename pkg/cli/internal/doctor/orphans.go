package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bindery-kcp/bindery/internal/orphan"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// checkOrphans warns if a backend holds data of objects or tenants that are gone without being seen deleted.
func (d *doctor) checkOrphans(ctx context.Context, exports []string) {
	const check = "orphans in backends"
	orphans, err := orphan.List(ctx, d.workspace, d.Namespace)
	if apierrors.IsForbidden(err) {
		return // Only a service with backends has orphans, and the RBAC check covers what that needs.
	}
	if err != nil {
		d.reportReadError(check, err)
		return
	}

	var details []string
	var firstDeletion time.Time
	for _, held := range orphans {
		if !slices.Contains(exports, held.Export) {
			continue
		}
		details = append(details, held.Owner()+" in "+held.Workspace)
		if firstDeletion.IsZero() || held.HeldUntil.Before(firstDeletion) {
			firstDeletion = held.HeldUntil
		}
	}
	if len(details) == 0 {
		d.pass(check)
		return
	}

	cause := fmt.Errorf("these vanished without Bindery seeing their deletion; their data is held until at least %s: %s",
		firstDeletion.UTC().Format(time.RFC3339), terminal.Summarize(details))
	fix := "have the tenants create them again, which gives them their data back; or see them with " +
		d.command("orphans list --namespace %s", d.Namespace) + `, and remove them with "orphans delete"`
	d.report(Warning, check, cause, fix)
}
