package soak

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

func (s *soak) awaitConvergence() {
	s.Helper()
	began := time.Now()
	for _, r := range s.replicas {
		r.await("/readyz")
	}
	for _, t := range s.tenants {
		kcptest.Eventually(s, t.converged)
	}
	kcptest.Eventually(s, s.recordsMatch)
	s.awaitVaults()
	kcptest.Eventually(s, s.backendHasOnlyVaults)
	s.Logf("converged after %s", time.Since(began).Round(100*time.Millisecond))
}

// converged also shows that the tenant has only its own data, that no child was replaced, and that what it made itself is untouched.
func (t *tenant) converged() error {
	var own corev1.ConfigMap
	if err := t.client.Get(t.Context(), client.ObjectKeyFromObject(&t.own), &own); err != nil || !maps.Equal(own.Data, t.own.Data) || len(own.OwnerReferences) > 0 {
		return errors.Join(fmt.Errorf("%s: its own ConfigMap is now %v", t.Path, own), err)
	}
	if t.widgets == nil {
		if err := t.client.Get(t.Context(), client.ObjectKey{Name: t.export.Name}, t.binding()); !apierrors.IsNotFound(err) {
			return errors.Join(fmt.Errorf("%s has not finished unbinding", t.Path), err)
		}
		return nil
	}
	var stored api.WidgetList
	if err := t.client.List(t.Context(), &stored); err != nil || len(stored.Items) != len(t.widgets) {
		return errors.Join(fmt.Errorf("%s has %d Widgets, and should have %d", t.Path, len(stored.Items), len(t.widgets)), err)
	}
	for _, got := range stored.Items {
		if err := t.matches(got); err != nil {
			return fmt.Errorf("%s, Widget %s: %w", t.Path, got.Name, err)
		}
	}
	return nil
}

func (t *tenant) matches(got api.Widget) error {
	want, reason := t.widgets[got.Name], map[bool]string{true: "NameTaken", false: "Reconciled"}[got.Name == taken]
	if want == nil {
		return errors.New("it should be gone")
	}
	echo, ready := want.Spec.Value+"@"+t.Path.String(), meta.FindStatusCondition(got.Status.Conditions, "Ready")
	if got.Status.Echo != echo || ready == nil || ready.Reason != reason || ready.ObservedGeneration != got.Generation {
		return fmt.Errorf("the status is %+v, and should have %s and %s", got.Status, echo, reason)
	}
	if got.Name == taken {
		return nil
	}
	var child corev1.ConfigMap
	if err := t.client.Get(t.Context(), client.ObjectKeyFromObject(&got), &child); err != nil {
		return err
	}
	if want.token = cmp.Or(want.token, child.Data["token"]); child.Data["echo"] != echo || child.Data["token"] != want.token {
		return fmt.Errorf("the child has %v, and should have %s and %s", child.Data, echo, want.token)
	}
	return nil
}

// recordsMatch shows that Left has run for each tenant that is gone, since only that removes a record.
func (s *soak) recordsMatch() error {
	var records corev1.ConfigMapList
	err := s.export.Provider.Client(s).List(s.Context(), &records, client.HasLabels{"bindery.dev/record"})
	recorded, bound := sets.New[string](), sets.New[string]()
	for _, record := range records.Items {
		if record.Data["export"] == s.export.Name {
			recorded.Insert(record.Data["path"])
		}
	}
	for _, t := range s.tenants {
		if t.widgets != nil {
			bound.Insert(t.Path.String())
		}
	}
	if !recorded.Equal(bound) {
		return errors.Join(fmt.Errorf("recorded are %v, and bound %v", sets.List(recorded), sets.List(bound)), err)
	}
	return err
}

func (s *soak) checkMemory(before weight) {
	var after weight
	kcptest.Eventually(s, func() error {
		// The margins are for the buffers of connections, and for a replica that has become the leader.
		if after = s.replicas[0].weigh(); after.heap > before.heap+2<<20 || after.goroutines > before.goroutines+15 {
			return fmt.Errorf("a replica has grown from %+v to %+v", before, after)
		}
		return nil
	})
	s.Logf("a replica went from %+v to %+v", before, after)
}

func (s *soak) checkNoFinalizerIsStuck() {
	for len(s.vaults) > 0 {
		s.deleteVault(0)
	}
	for _, t := range s.tenants {
		if t.widgets != nil {
			t.unbind()
		}
	}
	s.awaitConvergence()
}

// A span is one reconcile, or another stretch of time.
type span struct {
	from, to time.Time
	by       *process
}

func (s *soak) checkJournals() {
	spans, count := map[logicalcluster.Name][]span{}, 0
	for _, p := range s.processes {
		text, errJournal := os.ReadFile(p.journal)
		log, errLog := os.ReadFile(p.log)
		s.must(errors.Join(errJournal, errLog))
		if bytes.Contains(log, []byte("panic")) || bytes.Contains(log, []byte("DATA RACE")) {
			s.Errorf("in the log of a replica:\n%s", log)
		}
		open := map[logicalcluster.Name][]time.Time{}
		for line := range bytes.Lines(text) {
			var e entry
			s.must(json.Unmarshal(line, &e))
			switch e.What {
			case entered:
				open[e.Cluster] = append(open[e.Cluster], e.At)
			case exited:
				spans[e.Cluster], open[e.Cluster] = append(spans[e.Cluster], span{open[e.Cluster][0], e.At, p}), open[e.Cluster][1:]
			default:
				s.checkEvidence(e)
			}
		}
		for cluster, unfinished := range open {
			for _, from := range unfinished {
				spans[cluster] = append(spans[cluster], span{from, p.killed, p})
			}
		}
	}
	for _, t := range s.tenants {
		count += len(spans[t.Cluster])
		t.checkOneWriter(spans[t.Cluster])
	}
	s.Logf("%d reconciles by %d processes", count, len(s.processes))
}

// checkEvidence fails if something that was only out of sight has been reported as gone.
func (s *soak) checkEvidence(e entry) {
	t := s.tenants[slices.IndexFunc(s.tenants, func(t *tenant) bool { return t.Cluster == e.Cluster })]
	// A tenant may bind again between the evidence and the call.
	wasUnbound := slices.ContainsFunc(t.unbound, func(u span) bool {
		return e.At.After(u.from) && (u.to.IsZero() || e.At.Before(u.to.Add(5*time.Second)))
	})
	if e.What == deleted && !t.removed.Has(e.UID) || e.What == left && !wasUnbound {
		s.Errorf("%s: %+v has not happened", t.Path, e)
	}
}

func (t *tenant) checkOneWriter(spans []span) {
	if len(spans) == 0 {
		t.Errorf("%s was never reconciled", t.Path)
	}
	slices.SortFunc(spans, func(a, b span) int { return a.from.Compare(b.from) })
	var last span
	for _, next := range spans {
		if next.by != last.by && next.from.Before(last.to) {
			t.Errorf("%s: two replicas reconciled it from %s to %s", t.Path, next.from, last.to)
		}
		if next.to.After(last.to) {
			last = next
		}
	}
}
