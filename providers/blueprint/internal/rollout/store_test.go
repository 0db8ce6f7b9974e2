package rollout

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
)

// The samples in this file are as a release has written them. Never edit them.

func TestAStoredRecordStaysReadable(t *testing.T) {
	sample := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default",
			Name:      "bindery-rollout-bdf7ccf102cd9a5779a2c62e787511b2",
			Labels: map[string]string{
				"bindery.dev/record":               "rollout",
				"blueprints.bindery.dev/blueprint": "signs",
				"blueprints.bindery.dev/namespace": "b6d203cf741046d3ac2d60ba880fd730",
			},
		},
		Data: map[string]string{"record.json": `{"uid":"77ccf2fb-eb62-4f07-a44e-b144389ed1bc","workspace":"root:tenant-a",` +
			`"cluster":"c8zbwpzj7jrf5qp1","namespace":"default","name":"mine","release":{"version":"2.0.0","config":"d766763fcc14"},` +
			`"rollout":1798739658698,"highest":"2.0.0","isJudged":true,"since":"2026-12-31T17:54:19.199903141Z",` +
			`"healthyGeneration":1,"condition":"Healthy"}`},
	}
	store, c := Store{Blueprint: "signs", Namespace: "default"}, fake.NewFakeClient(sample.DeepCopy())

	record, err := store.Get(t.Context(), c, "77ccf2fb-eb62-4f07-a44e-b144389ed1bc")
	if err != nil || record.Release.Version != "2.0.0" || record.Condition != Healthy {
		t.Fatalf("got %+v, %v", record, err)
	}
	if _, err := store.Put(t.Context(), c, record); err != nil {
		t.Fatal(err)
	}
	var written corev1.ConfigMap
	if err := c.Get(t.Context(), client.ObjectKeyFromObject(sample), &written); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(sample.Data, written.Data) + cmp.Diff(sample.Labels, written.Labels); diff != "" {
		t.Errorf("it is written differently:\n%s", diff)
	}
}

func TestStoredControlsStayReadable(t *testing.T) {
	b := &v1alpha1.Blueprint{Status: v1alpha1.BlueprintStatus{Rollout: &v1alpha1.RolloutStatus{ID: 7}}}
	b.Annotations = map[string]string{
		"blueprints.bindery.dev/rollout": `{"paused":true,"rollout":7,"approved":["rest"],"skipped":["root:a"],"undo":true,"resumes":1}`,
	}
	want := Controls{Paused: true, Rollout: 7, Approved: []string{"rest"}, Skipped: []string{"root:a"}, Undo: true, Resumes: 1}
	if diff := cmp.Diff(want, ControlsOf(b)); diff != "" {
		t.Error(diff)
	}
}
