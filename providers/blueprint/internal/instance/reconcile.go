package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/rollout"
	"github.com/bindery-kcp/bindery/providers/internal/expr"
	"github.com/bindery-kcp/bindery/runtime"
)

// fallbackRequeue is the requeue delay of an instance that waits for a watched object. The watch normally comes first.
const fallbackRequeue = 10 * time.Hour

// manager is the part of *runtime.Manager that a reconciliation uses.
type manager interface {
	Namespace() string
	CheckPath(context.Context, runtime.Tenant) error
	TenantClient(runtime.Tenant) (client.Client, error)
	BackendClient(name string) client.Client
	BackendDiscovery(name string) (discovery.DiscoveryInterface, error)
	ProviderConfig() *rest.Config
}

// A reconciliation is the state of one reconcile of one instance.
type reconciliation struct {
	request
	service   *Service
	manager   manager
	catalog   *Catalog
	lifecycle v1alpha1.Lifecycle

	// status has the built-in status fields. It starts as the stored status, which the tenant can write,
	// so nothing outside this instance may be decided from it.
	status v1alpha1.InstanceStatus
	// blueprintStatus has the status fields that the Blueprint defines. It is nil until they have been evaluated.
	blueprintStatus map[string]any
	previousHealth  v1alpha1.Health

	// backend is the one that has the instance's children. It is "" if they are in none, or if that is not known yet.
	backend string
	// childrenWithData are the children applied so far that hold data.
	childrenWithData []*unstructured.Unstructured
	// droppedFields has, for each child applied so far, the fields of its template that its server has not stored.
	droppedFields map[*unstructured.Unstructured][]string
	// jobRecords has a record for each Job that has been rendered so far.
	jobRecords jobRecords
	// readyNamespaces are the tenant's namespaces whose counterparts in the backend have been set up.
	readyNamespaces sets.Set[string]

	// record is nil unless the Blueprint has a rollout. storedRecord is its stored state.
	record       *rollout.Record
	storedRecord rollout.Record

	// graph is the version that is being applied. It is nil until chooseVersion has found one.
	graph *graph.Graph
	// downgradeErr is set if a downgrade was refused. graph is then the installed version.
	downgradeErr error
}

// decode converts the field at path into a T. It returns the zero T if the field is not set.
func decode[T any](obj *unstructured.Unstructured, path ...string) T {
	var result T
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...)
	if fields, ok := value.(map[string]any); ok {
		// The API server has validated the types, except in status.lifecycle. That is decoded last, and is always computed anew.
		_ = kruntime.DefaultUnstructuredConverter.FromUnstructured(fields, &result)
	}
	return result
}

func (s *Service) newReconciliation(req request) *reconciliation {
	catalog := s.Catalog()
	status := decode[v1alpha1.InstanceStatus](req.Object, "status")
	r := &reconciliation{
		request:         req,
		service:         s,
		manager:         s.manager,
		catalog:         catalog,
		lifecycle:       decode[v1alpha1.Lifecycle](req.Object, "spec", "lifecycle"),
		status:          status,
		previousHealth:  status.Health,
		droppedFields:   map[*unstructured.Unstructured][]string{},
		jobRecords:      jobRecords{},
		readyNamespaces: sets.New[string](),
	}
	if catalog.Placement != nil {
		r.backend = req.PlacedIn
	} else if inUse := catalog.backendsInUse(); len(inUse) == 1 && !catalog.hasSeveralBackends() {
		r.backend = inUse[0]
	}
	return r
}

func (s *Service) reconcile(ctx context.Context, req request) (reconcile.Result, error) {
	defer s.noteChange()
	r := s.newReconciliation(req)
	if err := r.readRecord(ctx); err != nil {
		return reconcile.Result{}, err
	}
	result, err := r.run(ctx)
	if statusErr := r.setStatus(); statusErr != nil {
		return result, statusErr
	}

	// An evaluation that has run out of time says nothing about the spec, so it is retried.
	if failure, ok := errors.AsType[*expr.Error](err); ok && ctx.Err() == nil {
		message := fmt.Sprintf("The Blueprint cannot be rendered for this instance, at %s.", failure)
		err = runtime.StalledError{Reason: "RenderFailed", Message: message}
	}
	return result, cmp.Or(r.writeRecord(ctx, err), err)
}

// setStatus puts the status into the request's object. The runtime writes it if it has changed.
func (r *reconciliation) setStatus() error {
	status, err := kruntime.DefaultUnstructuredConverter.ToUnstructured(&r.status)
	if err != nil {
		return err
	}

	// If nothing was rendered, the Blueprint's fields keep their stored values.
	if r.blueprintStatus == nil {
		stored, _ := r.Object.Object["status"].(map[string]any)
		for name, value := range stored {
			if !graph.IsBuiltinStatusField(name) {
				status[name] = value
			}
		}
	}
	maps.Copy(status, r.blueprintStatus)
	r.Object.Object["status"] = status
	return nil
}

// waiting returns the outcome for an instance that needs no retry, because a watch reports what it waits for.
func waiting(reason, message string) error {
	return runtime.WaitingError{Reason: reason, Message: message, After: fallbackRequeue}
}

// run reconciles the instance. The runtime prunes children after a nil error, so run returns nil only if it has
// applied every child.
func (r *reconciliation) run(ctx context.Context) (reconcile.Result, error) {
	r.status.Lifecycle = nil // It is known only after a whole rendering.
	if r.lifecycle.Paused {
		r.status.Health = v1alpha1.HealthUnknown
		return reconcile.Result{}, waiting("Paused", "The instance is paused, so its children are left as they are.")
	}
	if err := r.findBackend(ctx); err != nil {
		r.status.Health = v1alpha1.HealthUnknown
		return reconcile.Result{}, err
	}
	if r.Backends[r.backend].Err() != nil {
		r.status.Health = v1alpha1.HealthUnknown
		return reconcile.Result{}, waiting("BackendUnavailable", "The provider cannot reach the cluster for this instance.")
	}
	if r.lifecycle.Stopped {
		return reconcile.Result{}, r.stop(ctx)
	}

	renderer, err := r.applyChildren(ctx)
	if err != nil {
		r.setHealthFromExisting(ctx)
		return reconcile.Result{}, err
	}

	r.setBlueprintStatus(renderer)
	observed, err := r.observe(renderer.Children)
	if err != nil {
		r.status.Health = v1alpha1.HealthUnknown
		return reconcile.Result{}, err
	}
	health, message := aggregateHealth(observed, renderer.Pending)
	untilRestartTimeout := r.updateRestart(ctx, observed, renderer.Pending)
	r.status.Health = health
	r.status.Lifecycle = resourceStates(r.graph, observed, renderer.PendingIDs)

	if r.downgradeErr != nil {
		return reconcile.Result{}, r.downgradeErr
	}
	if len(renderer.Pending) > 0 {
		after := cmp.Or(untilRestartTimeout, fallbackRequeue)
		return reconcile.Result{}, runtime.WaitingError{Reason: string(health), Message: message, After: after}
	}

	r.recordInstalledVersion()
	r.reportHealth(message)
	return reconcile.Result{RequeueAfter: untilRestartTimeout}, nil
}

// statusFailedCondition is there, and true, while a field of the Blueprint's status fails to evaluate. It is a
// condition of its own, because the application is no less ready for that.
const statusFailedCondition = "StatusFailed"

func (r *reconciliation) setBlueprintStatus(renderer *graph.Renderer) {
	var failures []error
	r.blueprintStatus, failures = renderer.Status()
	if len(failures) == 0 {
		meta.RemoveStatusCondition(&r.status.Conditions, statusFailedCondition)
		return
	}

	message := fmt.Sprintf("A field of the status is left out, at %.500s.", failures[0])
	if more := len(failures) - 1; more > 0 {
		message += fmt.Sprintf(" Other fields that have failed: %d.", more)
	}
	if !meta.IsStatusConditionTrue(r.status.Conditions, statusFailedCondition) {
		r.Eventf(corev1.EventTypeWarning, statusFailedCondition, "%s", message)
	}
	meta.SetStatusCondition(&r.status.Conditions, metav1.Condition{
		Type:               statusFailedCondition,
		Status:             metav1.ConditionTrue,
		Reason:             "ExpressionFailed",
		Message:            message,
		ObservedGeneration: r.Object.GetGeneration(),
	})
}

// reportHealth sets Ready to false unless the instance is healthy, and emits an event if its health has changed.
func (r *reconciliation) reportHealth(message string) {
	health := r.status.Health
	if health != v1alpha1.HealthHealthy {
		meta.SetStatusCondition(&r.status.Conditions, metav1.Condition{
			Type:    "Ready",
			Status:  metav1.ConditionFalse,
			Reason:  string(health),
			Message: message,
		})
	}
	if health == r.previousHealth {
		return
	}

	eventType := corev1.EventTypeNormal
	if health == v1alpha1.HealthDegraded {
		eventType = corev1.EventTypeWarning
	}
	r.Eventf(eventType, string(health), "%s", message)
}

// applyChildren chooses a version, gathers its inputs, and renders and applies its children.
func (r *reconciliation) applyChildren(ctx context.Context) (*graph.Renderer, error) {
	if err := r.chooseVersion(); err != nil {
		return nil, err
	}
	r.backend = cmp.Or(r.backend, r.catalog.Backends[r.graph.Spec.Version])
	inputs, err := r.inputsFor(ctx, r.graph, r.assignedRelease())
	if err != nil {
		return nil, err
	}

	renderer := r.graph.NewRenderer(ctx, withoutOwnAnnotations(r.Object), inputs)
	for _, requirement := range r.graph.Requires {
		if err := r.resolveRequirement(ctx, renderer, requirement); err != nil {
			return nil, err
		}
	}

	r.beginRestart()
	applyErr := renderer.Run(&applier{ctx: ctx, reconciliation: r})
	isComplete := applyErr == nil && len(renderer.Pending) == 0
	rememberErr := r.rememberChildren(ctx, isComplete)
	if applyErr != nil {
		return nil, applyErr
	}
	return renderer, rememberErr
}

// inputsFor returns the inputs of a version, with the data of the ConfigMap that its spec.config names.
func (r *reconciliation) inputsFor(ctx context.Context, g *graph.Graph, release v1alpha1.Release) (graph.Inputs, error) {
	inputs := graph.Inputs{
		Path:               r.Tenant.Path.String(),
		Cluster:            r.Tenant.Cluster.String(),
		BackendNamespaceOf: func(namespace string) string { return r.Backends[r.backend].In(namespace).Namespace },
	}
	if g.Spec.Config == nil {
		return inputs, nil
	}
	config, err := r.configFor(ctx, g, release)
	if err != nil {
		return inputs, runtime.RetryError{
			Reason:  "ConfigMissing",
			Message: "The provider's configuration cannot be read.",
			Err:     err,
		}
	}
	inputs.Config = config
	return inputs, nil
}
