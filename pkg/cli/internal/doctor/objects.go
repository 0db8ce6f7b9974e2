package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/steering"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// objectFindings is what one pass over all objects of an export's kinds has found.
type objectFindings struct {
	// stuck are those that have been terminating for longer than StuckAfter.
	stuck []survey.Object
	// withCondition counts those that have a Ready condition, and failing describes those of them that are failing.
	withCondition int
	failing       []string
}

// checkObjects checks that no object is stuck on a finalizer, and that the objects become ready.
func (c exportChecker) checkObjects(ctx context.Context) {
	c.reportPauses()
	pauses := steering.PausesOf(c.export)
	var found objectFindings
	for _, resource := range kcpapi.ExportedResources(c.export.APIExport) {
		err := c.export.EachObject(ctx, resource.WithVersion(""), func(obj survey.Object) {
			if !pauses.Covers(obj.Tenant.Cluster) {
				found.add(obj, c.StuckAfter)
			}
		})
		if err != nil {
			c.reportReadError(c.checkName("finalizers"), err)
			return
		}
	}
	c.reportStuck(found.stuck)
	c.reportFailing(found)
}

// reportPauses reports only if something is paused.
func (c exportChecker) reportPauses() {
	pauses := survey.PausesOf(c.export)
	if len(pauses) == 0 {
		return
	}
	var details []string
	for _, pause := range pauses {
		details = append(details, pause.Subject()+" since "+pause.Since.Format(time.RFC3339))
	}
	flags := pauses[0].ResumeFlags(c.export.Name)
	cause := fmt.Errorf("nothing is reconciled for %s", terminal.Summarize(details))
	c.report(Warning, c.checkName("pauses"), cause, "when that is no longer wanted: "+c.command("resume %s", flags))
}

func (f *objectFindings) add(obj survey.Object, stuckAfter time.Duration) {
	if deleted := obj.GetDeletionTimestamp(); deleted != nil {
		if time.Since(deleted.Time) > stuckAfter {
			f.stuck = append(f.stuck, obj)
		}
		return
	}
	reason, hasCondition := obj.Failure(stuckAfter)
	if hasCondition {
		f.withCondition++
	}
	if reason != "" {
		f.failing = append(f.failing, fmt.Sprintf("%s (%.100s)", obj, reason))
	}
}

func (c exportChecker) reportStuck(stuck []survey.Object) {
	check := c.checkName("finalizers")
	if len(stuck) == 0 {
		c.pass(check)
		return
	}
	var details []string
	for _, obj := range stuck {
		details = append(details, fmt.Sprintf("%s (%s)", obj, terminal.Summarize(obj.GetFinalizers())))
	}
	fix := "start the service, or read its log; if it is retired, " +
		c.command("release --export %s --tenant %s", c.export.Name, terminal.ShellWord(stuck[0].Tenant.String()))
	c.fail(check, fmt.Errorf("objects are stuck on a finalizer: %s", terminal.Summarize(details)), fix)
}

// reportFailing fails only if every object is failing. Some may be failing through their own tenants' fault.
func (c exportChecker) reportFailing(found objectFindings) {
	check := c.checkName("objects")
	if len(found.failing) == 0 {
		c.pass(check)
		return
	}
	verdict := Warning
	if len(found.failing) == found.withCondition {
		verdict = Failed
	}
	cause := fmt.Errorf("%d of %d are not ready: %s", len(found.failing), found.withCondition, terminal.Summarize(found.failing))
	listObjects := c.command("status --objects --export %s", c.export.Name)
	c.report(verdict, check, cause, "see why, and search the service's log for each reference: "+listObjects)
}
