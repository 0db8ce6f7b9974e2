package rollout

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/expr"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
)

const defaultProgressDeadline = 10 * time.Minute

var sharePattern = regexp.MustCompile(`^(100|[1-9]?[0-9])%$`)

// A Policy is a compiled spec.rollout, with its defaults. It has at least one wave.
type Policy struct {
	waves         []wave
	maxConcurrent intstr.IntOrString
	maxFailures   intstr.IntOrString
	deadline      time.Duration
	rollsBack     bool
}

type wave struct {
	v1alpha1.Wave
	selects offering.TenantFilter
}

// Compile returns nil for nil. Its error has one line for each mistake.
func Compile(spec *v1alpha1.Rollout) (*Policy, error) {
	if spec == nil {
		return nil, nil
	}
	p := &Policy{
		maxConcurrent: ptr.Deref(spec.MaxConcurrent, intstr.FromString("100%")),
		maxFailures:   ptr.Deref(spec.MaxFailures, intstr.FromInt32(0)),
		deadline:      defaultProgressDeadline,
		rollsBack:     spec.OnFailure == v1alpha1.OnFailureRollback,
	}
	errs := []error{checkShare("maxConcurrent", p.maxConcurrent), checkShare("maxFailures", p.maxFailures)}
	if text := p.maxConcurrent.String(); text == "0" || text == "0%" {
		errs = append(errs, expr.Errorf("spec.rollout.maxConcurrent", `it must be above zero; "bindery rollout pause" holds a rollout`))
	}
	if spec.ProgressDeadline != nil {
		p.deadline = spec.ProgressDeadline.Duration
	}
	if p.deadline <= 0 {
		errs = append(errs, expr.Errorf("spec.rollout.progressDeadline", "it must be above zero"))
	}

	waves := spec.Waves
	if len(waves) == 0 {
		waves = []v1alpha1.Wave{{Name: "all"}}
	}
	for i, w := range waves {
		field := fmt.Sprintf("spec.rollout.waves[%d]", i)
		selects, err := offering.CompileWorkspaces(field+".workspaces", w.Workspaces)
		p.waves = append(p.waves, wave{Wave: w, selects: selects})
		errs = append(errs, err, checkWave(field, waves, i))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return p, nil
}

// checkWave refuses a wave that would take far more or far fewer tenants than it seems to.
func checkWave(field string, waves []v1alpha1.Wave, index int) error {
	w := waves[index]
	isLast := index == len(waves)-1
	takesAll := len(w.Workspaces) == 0 && cmp.Or(w.Percent, 100) == 100
	coversPercent := func(earlier v1alpha1.Wave) bool { return len(earlier.Workspaces) == 0 && earlier.Percent >= w.Percent }
	switch {
	case isLast && !takesAll:
		return expr.Errorf(field, "the last wave takes all who are left; add a wave without workspaces and percent after this one")
	case !isLast && takesAll:
		return expr.Errorf(field, "it needs workspaces or percent, or it leaves no tenant for the later waves")
	case !isLast && w.Percent > 0 && slices.ContainsFunc(waves[:index], coversPercent):
		return expr.Errorf(field+".percent", "it includes the tenants of earlier waves, so it must be above their percent")
	default:
		return nil
	}
}

func checkShare(field string, share intstr.IntOrString) error {
	if share.IntVal < 0 || (share.Type == intstr.String && !sharePattern.MatchString(share.StrVal)) {
		return expr.Errorf("spec.rollout."+field, "use a number such as 5, or a share such as 20%%")
	}
	return nil
}

// shareOf returns a number, or a percentage of the total, rounded down.
func shareOf(share intstr.IntOrString, total int) int {
	value, _ := intstr.GetScaledValueFromIntOrPercent(&share, total, false) // Compile has checked it.
	return value
}

// UsesPaths reports whether a tenant's path can decide its wave.
func (p *Policy) UsesPaths() bool {
	return slices.ContainsFunc(p.waves, func(w wave) bool { return len(w.Workspaces) > 0 })
}

// waveOf returns the index of a tenant's wave.
func (p *Policy) waveOf(path, cluster string) int {
	last := len(p.waves) - 1
	for i, w := range p.waves[:last] {
		if w.selects(path, cluster) && percentileOf(cluster) < uint64(cmp.Or(w.Percent, 100)) {
			return i
		}
	}
	return last
}

// percentileOf returns a number from 0 to 99. Its results must never change, or tenants would change waves.
func percentileOf(cluster string) uint64 {
	digest := sha256.Sum256([]byte(cluster))
	return binary.BigEndian.Uint64(digest[:]) % 100
}

func (w wave) soak() time.Duration {
	if w.Soak == nil {
		return 0
	}
	return w.Soak.Duration
}

// Irreversible lists the versions of a Blueprint from which there is no way back.
type Irreversible []string

// between returns one that an instance would leave behind on its way from one version to another, or "".
func (versions Irreversible) between(from, to string) string {
	for _, version := range versions {
		if isBelow(to, version) && !isBelow(from, version) {
			return version
		}
	}
	return ""
}

// isBelow is false if either text is not a version.
func isBelow(a, b string) bool {
	first, errA := semver.NewVersion(a)
	second, errB := semver.NewVersion(b)
	return errA == nil && errB == nil && first.LessThan(second)
}
