package instance

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
)

func TestChildHealth(t *testing.T) {
	const thing, job, pod = "apiVersion: example.com/v1, kind: Thing", "apiVersion: batch/v1, kind: Job", "apiVersion: v1, kind: Pod"
	cases := map[string]struct {
		object       string
		awaitsStatus bool
		dropped      []string
		want         v1alpha1.Health
	}{
		"no operator has written a status": {object: thing, awaitsStatus: true, want: v1alpha1.HealthProgressing},
		"the kind never has a status":      {object: thing, want: v1alpha1.HealthHealthy},
		"a field was dropped":              {object: thing, dropped: []string{"spec.a"}, want: v1alpha1.HealthDegraded},
		"Ready is about an earlier spec": {
			object: thing + ", status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}",
			want:   v1alpha1.HealthProgressing,
		},
		"a running Job":   {object: job + ", status: {active: 1, startTime: '2030-01-01T00:00:00Z'}", want: v1alpha1.HealthProgressing},
		"a complete Job":  {object: job + ", status: {conditions: [{type: Complete, status: 'True'}]}", want: v1alpha1.HealthHealthy},
		"a failed Job":    {object: job + ", status: {conditions: [{type: Failed, status: 'True'}]}", want: v1alpha1.HealthDegraded},
		"a failed Pod":    {object: pod + ", status: {phase: Failed}", want: v1alpha1.HealthDegraded},
		"a succeeded Pod": {object: pod + ", status: {phase: Succeeded}", want: v1alpha1.HealthHealthy},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			child := graph.Child{Unstructured: parse(t, "{metadata: {name: a, generation: 2}, "+tc.object+"}")}
			got, _ := childHealth(observedChild{Child: child, awaitsStatus: tc.awaitsStatus, droppedFields: tc.dropped})
			checkEqual(t, "health", tc.want, got)
		})
	}
}

func TestAStopIsReportedAsItWent(t *testing.T) {
	one := []string{"A"}
	for want, reports := range map[string][]stopReport{
		"Stopped":    {{}, {stopped: one}, {stopped: one, unknown: one}},
		"Stopping":   {{stopping: one, running: one}},
		"NotStopped": {{unknown: one}, {stopped: one, running: one}},
	} {
		for _, report := range reports {
			_, reason, _ := report.outcome()
			checkEqual(t, "reason", want, reason)
		}
	}
}

func TestAStopIsUndoneExceptForWhatTheTemplateSets(t *testing.T) {
	patch := parse(t, "{kind: A, metadata: {annotations: {sleep: now}}, spec: {size: 0, idle: true, pool: {min: 0}}}").Object
	stored := parse(t, "{kind: A, metadata: {name: a}, spec: {size: 3, pool: {min: 2}}}").Object
	undo := without(undoOf(patch, stored), map[string]any{"spec": map[string]any{"size": 5}})
	want := parse(t, "{kind: A, metadata: {annotations: {sleep: null}}, spec: {idle: null, pool: {min: 2}}}").Object
	delete(want, "kind")
	checkEqual(t, "undo", want, undo)
}

func TestAJobsRecordCountsOnlyForItsInstanceAndTemplate(t *testing.T) {
	f := newFixture(t, newCatalog(t, `
resources:
- id: job
  target: Backend
  template:
    {apiVersion: batch/v1, kind: Job, metadata: {name: job},
     spec: {ttlSecondsAfterFinished: 0, template: {spec: {serviceAccountName: "${schema.spec.who}"}}}}`, "1.0.0"))
	must(t, f.workspace.Create(t.Context(), f.instance))
	key := client.ObjectKey{Namespace: "tenant", Name: "job"}
	runToItsEnd := func() {
		t.Helper()
		f.reconcile("", v1alpha1.HealthProgressing)
		job := &batchv1.Job{}
		must(t, f.backend.Get(t.Context(), key, job))
		checkEqual(t, "the TTL before the record", (*int32)(nil), job.Spec.TTLSecondsAfterFinished)
		job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: "True"}}
		must(t, f.backend.Status().Update(t.Context(), job))
		f.reconcile("", v1alpha1.HealthHealthy)

		stored := f.instance.DeepCopy()
		must(t, f.workspace.Get(t.Context(), client.ObjectKeyFromObject(stored), stored))
		f.instance.SetAnnotations(stored.GetAnnotations())
		f.reconcile("", v1alpha1.HealthHealthy)
		must(t, f.backend.Get(t.Context(), key, job))
		checkEqual(t, "the TTL after the record", new(int32(0)), job.Spec.TTLSecondsAfterFinished)
		must(t, f.backend.Delete(t.Context(), job))
		f.reconcile("", v1alpha1.HealthHealthy)
	}

	runToItsEnd()
	must(t, unstructured.SetNestedField(f.instance.Object, "you", "spec", "who"))
	runToItsEnd()
	f.instance.SetUID("that-of-a-copy")
	runToItsEnd()
}
