package controller

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// This file is one reconciliation's part in noticing, reporting and ending a fight.

const (
	statusTarget    = "the status"
	finalizerTarget = "the finalizer"
	deletionTarget  = "any deletion"
)

var (
	fightsTotal = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "bindery_fights_total",
		Help: "Objects that were slowed down because another client kept undoing the controller's writes.",
	}, []string{"controller", "export"})

	// varyingFields differ between two status patches that are otherwise the same.
	varyingFields = regexp.MustCompile(`"(resourceVersion|lastTransitionTime)":"[^"]*"`)
)

// A write is one that has changed something.
type write struct {
	target string
	digest string
	// otherWriter is the field manager that wrote last, other than the controller. It may be empty.
	otherWriter string
	inBackend   bool
}

// untilFightAllows returns how long the object must still wait because of a fight.
func (r *reconciliation) untilFightAllows() time.Duration {
	fights := &r.controller.fights
	current, ok := fights.get(r.req)
	if !ok {
		return 0
	}
	if r.stored == nil || r.isDeleting() || r.stored.GetGeneration() != current.generation {
		fights.end(r.req)
		return 0
	}
	r.fight = &current
	return time.Until(current.notBefore)
}

// noteWrite starts a fight if a write has been repeated too often.
func (r *reconciliation) noteWrite(ctx context.Context, w write) {
	repeats := r.controller.fights.countRepeat(writeKey{req: r.req, target: w.target}, w.digest)
	if r.fight == nil && repeats >= fightRepeats {
		r.beginFight(ctx, w)
	}
	if r.fight != nil && r.fight.target == w.target {
		r.fightGoesOn = true
	}
}

func (r *reconciliation) noteChildWrites(ctx context.Context) {
	// A reconciler may delete a failed Job in order to create it again. That repeats a write, but is no fight.
	fights := &r.controller.fights
	deletion := writeKey{req: r.req, target: deletionTarget}
	if r.trace.HasDeleted() {
		fights.countRepeat(deletion, "")
	}
	lastDeletion := fights.lastWrite(deletion).at

	for _, child := range r.applySet.Writes() {
		r.noteWrite(ctx, write{
			target:      "the " + child.Child,
			digest:      fmt.Sprint(r.stored.GetUID(), child.Backend, child.Digest, lastDeletion.UnixNano()),
			otherWriter: lastOtherWriter(child.ManagedFields, child.Manager),
			inBackend:   child.Backend != "",
		})
	}
}

func (r *reconciliation) beginFight(ctx context.Context, w write) {
	c := r.controller
	message := fmt.Sprintf("Another client keeps undoing the provider's write of %s.", w.target)
	// What runs in a backend is not the tenant's business.
	if w.otherWriter != "" && !w.inBackend {
		message += fmt.Sprintf(" It was last changed by %.128q.", w.otherWriter)
	}
	message += " This object is reconciled less often until that stops."
	r.fight = &fight{target: w.target, message: message, generation: r.stored.GetGeneration()}

	fightsTotal.WithLabelValues(c.Name, c.Export).Inc()
	telemetry.Warn(logr.FromContextOrDiscard(ctx), "Another client keeps undoing a write, so the object is slowed down",
		"write", w.target, "otherWriter", w.otherWriter)
	tenantclient.Recorder(r.tenant, c.Name).Event(r.stored, corev1.EventTypeWarning, status.Contested, message)
}

// settleFight prolongs the fight if this reconcile has had to write again, and ends it after a success without that
// write. Either way, the object needs another reconcile to bring its Ready condition up to date.
func (r *reconciliation) settleFight(reconcileErr error) {
	c := r.controller
	switch {
	case r.fight == nil:
	case r.fightGoesOn:
		c.fights.prolong(r.req, *r.fight)
		c.queue.Add(r.req)
	case reconcileErr == nil:
		c.fights.end(r.req)
		c.queue.Add(r.req)
	}
}

// otherWriterOfObject returns who else has last written the object, if the next write to target may start a fight.
// It must be called before that write, which takes the other's fields over. Cached objects have no managedFields.
func (r *reconciliation) otherWriterOfObject(ctx context.Context, target string) string {
	last := r.controller.fights.lastWrite(writeKey{req: r.req, target: target})
	if r.fight != nil || last.repeats < fightRepeats-1 {
		return ""
	}
	live := r.informer.NewObject()
	if err := tenantclient.APIReader(r.tenant).Get(ctx, r.req.NamespacedName, live); err != nil {
		return "" // The fight is then reported without a name.
	}
	// Without a field manager, the server names a writer after its user agent.
	ownName, _, _ := strings.Cut(r.tenant.Endpoint.Pool.Config.UserAgent, "/")
	return lastOtherWriter(live.GetManagedFields(), ownName)
}

func lastOtherWriter(entries []metav1.ManagedFieldsEntry, ownName string) string {
	var last metav1.ManagedFieldsEntry
	for _, entry := range entries {
		if entry.Manager != ownName && !entry.Time.Before(last.Time) {
			last = entry
		}
	}
	return last.Manager
}

func digestOfStatusPatch(patch client.Patch) string {
	data, _ := patch.Data(nil) // A raw patch cannot fail.
	digest := sha256.Sum256(varyingFields.ReplaceAll(data, nil))
	return string(digest[:])
}
