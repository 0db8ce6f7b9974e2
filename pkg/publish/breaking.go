package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"

	"github.com/bindery-kcp/bindery/internal/compat"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// A Break is a change that would lose data or invalidate stored objects.
type Break struct {
	// ID names the change for [Options.Accept]. It depends only on what changes and where, so it is the same
	// on every server and in [Options.Compare].
	ID string
	// Resource is the resource that changes, as "<plural>.<group>".
	Resource string
	// Version is the API version that changes. It is empty if the change is to the whole resource.
	Version string
	// Path is the field that changes, such as "spec.ports[*].name". It is empty if the change is to a whole version.
	Path string
	// Repeats are the other versions and fields that have the same change, such as "v1beta1 spec.size".
	Repeats []string
	// Reason describes the change.
	Reason string
	// Objects is the number of stored objects that the change affects, or -1 if they could not be listed.
	Objects int
	// Tenants is the number of tenants that have such objects, or -1 if the objects could not be listed.
	Tenants int
	// AtMost is true if the counts are upper bounds, because only the server could tell which objects are affected.
	AtMost bool
	// Accepted is true if Accept or AllowBreaking lets the change through.
	Accepted bool
}

// String describes the change and what it affects, in one line.
func (b Break) String() string {
	location := strings.Join(strings.Fields(b.Resource+" "+b.Version+" "+b.Path), " ")
	text := fmt.Sprintf("%s: %s; it affects %s", location, b.Reason, b.describeCounts())
	if len(b.Repeats) > 0 {
		text += "; the same change is in " + terminal.Summarize(b.Repeats)
	}
	if b.ID != "" {
		text += " (ID " + b.ID + ")"
	}
	return text
}

func (b Break) describeCounts() string {
	if b.Objects < 0 {
		return "an unknown number of objects"
	}
	counts := pluralize(b.Objects, "object") + " in " + pluralize(b.Tenants, "tenant")
	if b.AtMost && b.Objects > 0 {
		return "up to " + counts
	}
	return counts
}

func pluralize(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// checkBreakingChanges is the gate. It reports the plan's breaking changes with the number of objects that
// each affects, and refuses those that are not accepted. It refuses even a change that affects no object,
// because a tenant could store one at any moment.
func (p *publisher) checkBreakingChanges(ctx context.Context) error {
	p.result.Breaks = nil
	if len(p.plan.findings) == 0 && !slices.ContainsFunc(p.plan.moves, move.mayDropVersion) {
		return nil
	}

	export, err := p.workspace.Export(ctx, p.export.Name)
	if errors.Is(err, survey.ErrExportNotFound) {
		// Tenants can still have objects of a deleted export, but there is no endpoint to list them through.
		export = &survey.Export{APIExport: &apisv1alpha1.APIExport{}, SliceErr: errors.New("the export has been deleted")}
	} else if err != nil {
		return err
	}

	p.result.Breaks = p.uncounted(p.plan.findings)
	if err := countAffected(ctx, export, p.plan.findings, p.result.Breaks); err != nil {
		p.addWarning("cannot count the objects that are affected: %v", err)
	}

	err = firstError(p.checkStoredVersions(ctx, export), refusal(p.result.Breaks))
	if err != nil && len(p.plan.unconverted) > 0 {
		return fmt.Errorf("the live schema of %s needs a conversion webhook for versions that this program lacks, "+
			"so run a release that has them; replacing that schema is refused: %w",
			strings.Join(p.plan.unconverted, " and "), err)
	}
	return err
}

// refusal returns ErrBreaking with the changes that are not accepted, or nil if there are none.
func refusal(breaks []Break) error {
	var descriptions []string
	for _, b := range breaks {
		if !b.Accepted {
			descriptions = append(descriptions, b.String())
		}
	}
	if len(descriptions) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrBreaking, strings.Join(descriptions, ". "))
}

// uncounted returns a Break for each finding, with an unknown number of objects.
func (o Options) uncounted(findings []compat.Finding) []Break {
	var breaks []Break
	for _, finding := range findings {
		first := finding.Breaks[0]
		breaks = append(breaks, Break{
			ID:       finding.ID(),
			Resource: finding.Resource,
			Version:  first.Version,
			Path:     first.Path.String(),
			Repeats:  finding.Locations()[1:],
			Reason:   first.Reason,
			Objects:  -1,
			Tenants:  -1,
			AtMost:   slices.ContainsFunc(finding.Breaks, func(b compat.Break) bool { return b.Unsure }),
			Accepted: o.AllowBreaking || o.accepts(finding),
		})
	}
	return breaks
}

// accepts reports whether Accept has the ID of every one of findings.
func (o Options) accepts(findings ...compat.Finding) bool {
	for _, finding := range findings {
		if !slices.Contains(o.Accept, finding.ID()) {
			return false
		}
	}
	return true
}

func removalOf(resource string) compat.Finding {
	return compat.Finding{Resource: resource, Breaks: []compat.Break{{Code: "resource", Reason: "the resource is removed"}}}
}

// compareSchemas returns the findings of a move from live to desired. liveIsNewer is true if they exist only
// because live adds to desired, as it does after the program was rolled back. Findings that are all accepted by
// ID are intended, and no rollback.
func (o Options) compareSchemas(
	live, desired *apisv1alpha1.APIResourceSchema,
) (findings []compat.Finding, liveIsNewer bool, _ error) {
	breaks, err := compat.Compare(&live.Spec, &desired.Spec)
	if err != nil {
		return nil, false, err
	}
	findings = compat.Fold(resourceOf(desired), breaks)
	if o.accepts(findings...) {
		return findings, false, nil
	}
	liveIsNewer, err = compat.OnlyAdds(&live.Spec, &desired.Spec, breaks)
	return findings, liveIsNewer, err
}
