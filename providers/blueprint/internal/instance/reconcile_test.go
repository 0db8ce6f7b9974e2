package instance

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
)

func TestInstallAndFailedRender(t *testing.T) {
	f := newFixture(t, newCatalog(t, webApp, "1.0.0"))
	f.reconcile("", v1alpha1.HealthProgressing)
	checkEqual(t, "installed version", "1.0.0", f.status().InstalledVersion)
	f.finishRollout()
	f.reconcile("", v1alpha1.HealthHealthy)

	// An instance that cannot be rendered is never healthy, and keeps the Blueprint's status fields.
	unstructured.RemoveNestedField(f.instance.Object, "spec", "who")
	f.reconcile("RenderFailed", v1alpha1.HealthUnknown)
	who, _, _ := unstructured.NestedString(f.instance.Object, "status", "who")
	checkEqual(t, "status.who", "me", who)
}

func TestAPausedInstanceGetsNoChildren(t *testing.T) {
	f := newFixture(t, newCatalog(t, webApp, "1.0.0"))
	f.setLifecycle("paused", true)
	f.reconcile("Paused", v1alpha1.HealthUnknown)

	var configMaps corev1.ConfigMapList
	must(t, f.workspace.List(t.Context(), &configMaps))
	checkEqual(t, "ConfigMaps", 0, len(configMaps.Items))
}

func TestStartRestoresTheReplicasFromBeforeTheStop(t *testing.T) {
	f := newFixture(t, newCatalog(t, webApp, "1.0.0"))
	scaleTo := func(replicas int32) {
		deployment := f.deployment()
		deployment.Spec.Replicas = &replicas
		must(t, f.backend.Update(t.Context(), deployment))
	}
	f.reconcile("", v1alpha1.HealthProgressing)
	scaleTo(5)

	f.setLifecycle("stopped", true)
	f.reconcile("Stopped", v1alpha1.HealthStopped)
	scaleTo(1)
	f.reconcile("Stopped", v1alpha1.HealthStopped)
	checkEqual(t, "replicas while stopped", new(int32(0)), f.deployment().Spec.Replicas)

	f.setLifecycle("stopped", false)
	f.reconcile("", v1alpha1.HealthProgressing)
	checkEqual(t, "replicas after the start", new(int32(5)), f.deployment().Spec.Replicas)
	checkEqual(t, "annotation", "", f.deployment().Annotations[beforeStopAnnotation])
}

func TestRestartTimesOutOrSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, newCatalog(t, webApp, "1.0.0"))
		f.setLifecycle("restart", "at-creation")
		f.reconcile("", v1alpha1.HealthProgressing)
		checkEqual(t, "restarts of a new instance", 0, len(f.status().Restarts))

		f.setLifecycle("restart", "monday")
		result, err := f.service.reconcile(t.Context(), f.request())
		must(t, err)
		checkEqual(t, "requeue", 10*time.Minute, result.RequeueAfter)
		checkEqual(t, "Pod annotation", "monday", f.deployment().Spec.Template.Annotations[restartAnnotation])

		time.Sleep(result.RequeueAfter)
		f.reconcile("", v1alpha1.HealthProgressing)
		checkEqual(t, "state after the timeout", v1alpha1.RestartFailed, f.status().Restarts[0].State)

		f.setLifecycle("restart", "tuesday")
		f.finishRollout()
		f.reconcile("", v1alpha1.HealthHealthy)
		checkEqual(t, "state after the rollout", v1alpha1.RestartSucceeded, f.status().Restarts[0].State)
	})
}

func TestFinalizeDeletesInReverseOrder(t *testing.T) {
	f := newFixture(t, newCatalog(t, webApp, "1.0.0"))
	f.reconcile("", v1alpha1.HealthProgressing)

	for _, want := range []struct {
		remaining []string
		outcome   string
	}{
		{remaining: []string{"card"}, outcome: `The deletion waits for the Deployment "server".`},
		{outcome: `The deletion waits for the ConfigMap "card".`},
		{outcome: "<nil>"},
	} {
		_, err := f.service.finalize(t.Context(), f.request())
		checkEqual(t, "outcome", want.outcome, fmt.Sprint(err))

		children, err := f.service.newReconciliation(f.request()).listChildren(t.Context(), anyKind)
		must(t, err)
		var remaining []string
		for _, child := range children {
			remaining = append(remaining, child.GetName())
		}
		checkEqual(t, "remaining children", want.remaining, remaining)
	}
}

func TestAWorkloadOfAnotherVersionIsDeletedFirst(t *testing.T) {
	child := func(kind, resourceID string) existingChild {
		obj := &unstructured.Unstructured{}
		obj.SetKind(kind)
		obj.SetLabels(map[string]string{resourceLabel: resourceID})
		return existingChild{Unstructured: obj}
	}
	installed := newCatalog(t, webApp, "1.0.0").Latest
	want := append([]string{"worker"}, deletionOrder(installed, nil)...)
	got := deletionOrder(installed, []existingChild{child("PersistentVolumeClaim", "disk"), child("Deployment", "worker")})
	checkEqual(t, "order", want, got)
}
