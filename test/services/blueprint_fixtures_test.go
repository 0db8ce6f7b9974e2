package services

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/providers/blueprint"
)

const examples, sampleBlueprint = "../../docs/examples/blueprints/", "../../providers/blueprint/sample.yaml"

// rollOut writes the status that a Deployment's controller would.
func (o object) rollOut() {
	o.t.Helper()
	o.await(name, o.GetName())
	o.merge(`status: {observedGeneration: %s, replicas: %[2]s, updatedReplicas: %[2]s, readyReplicas: %[2]s, availableReplicas: %[2]s, conditions: [`+
		`{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}`, o.get("{.metadata.generation}"), o.get("{.spec.replicas}"))
}

func (o object) failRollOut() {
	o.t.Helper()
	o.merge(`status: {observedGeneration: %s, conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`, o.get("{.metadata.generation}"))
}

func blueprintOperator(t *testing.T) *operator {
	t.Helper()
	t.Parallel()
	o := newOperator(t, blueprint.Provider)
	o.backends = []string{"compute"}
	return o
}

func serving(t *testing.T) *operator {
	t.Helper()
	o := blueprintOperator(t)
	o.start(nil)
	return o
}

// offer applies a Blueprint, and waits until it is in service.
func (o *operator) offer(text string) object {
	o.t.Helper()
	return o.apply(text).says("Reconciled", "")
}

// backend returns the namespace that a tenant of one export has there.
func (p *place) backend() *place {
	p.t.Helper()
	return p.backendOf("")
}

// backendOf returns the counterpart of one of the tenant's namespaces, or of any if tenantNamespace is empty.
func (p *place) backendOf(tenantNamespace string) *place {
	p.t.Helper()
	cluster := placeOf(p.t, &kcptest.Workspace{Config: kcptest.Backend(p.t)})
	kcptest.Eventually(p.t, func() error {
		var all corev1.NamespaceList
		err := cluster.client.List(p.t.Context(), &all)
		for _, namespace := range all.Items {
			isWanted := tenantNamespace == "" || namespace.Annotations["bindery.dev/namespace"] == tenantNamespace
			if isWanted && namespace.Annotations["bindery.dev/workspace"] == p.Path.String() {
				cluster.namespace = namespace.Name
				return nil
			}
		}
		return errors.Join(errors.New("the tenant has no namespace in the backend"), err)
	})
	return cluster
}

// awaitEvents looks in the workspace and in the log, of which the server decides.
func (o *operator) awaitEvents(tenant *place, reasons ...string) {
	o.t.Helper()
	kcptest.Eventually(o.t, func() error {
		var events corev1.EventList
		err := tenant.client.List(o.t.Context(), &events)
		for _, reason := range reasons {
			if !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return e.Reason == reason }) && !strings.Contains(o.logs.String(), " reason="+reason+" ") {
				err = errors.Join(err, fmt.Errorf("there is no event %s", reason))
			}
		}
		return err
	})
}

func example(t *testing.T, kind string) string {
	t.Helper()
	all := strings.Split(file(t, examples+"instances.yaml"), "---\n")
	return all[slices.IndexFunc(all, func(text string) bool { return strings.Contains(text, "kind: "+kind) })]
}
