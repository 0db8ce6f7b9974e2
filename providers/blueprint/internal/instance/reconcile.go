package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/expr"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/runtime"
)

// idle is how long an instance waits for what a watch will tell it of anyway.
const idle = 10 * time.Hour

// A pass is one reconcile of one instance.
type reconciliation struct {
	request
	manager   *runtime.Manager
	catalog   *Catalog
	lifecycle v1alpha1.Lifecycle
	// status starts as the tenant's input. Nothing outside the tenant's own instance depends on it.
	status v1alpha1.InstanceStatus
	// fields are the Blueprint's own in the status, if they have been evaluated.
	fields map[string]any
	// before is the health that was stored.
	before v1alpha1.Health
	graph  *graph.Graph
	// refused is set if graph is the installed version, in place of a downgrade.
	refused error
}

func decode[T any](obj *unstructured.Unstructured, path ...string) (into T) {
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...)
	if fields, ok := value.(map[string]any); ok {
		_ = kruntime.DefaultUnstructuredConverter.FromUnstructured(fields, &into) // The schema has checked the types.
	}
	return into
}

func (s *Service) begin(req request) *reconciliation {
	p := &reconciliation{request: req, manager: s.manager, catalog: s.Catalog()}
	p.lifecycle, p.status = decode[v1alpha1.Lifecycle](req.Object, "spec", "lifecycle"), decode[v1alpha1.InstanceStatus](req.Object, "status")
	p.before = p.status.Health
	return p
}

func (s *Service) reconcile(ctx context.Context, req request) (reconcile.Result, error) {
	p := s.begin(req)
	result, err := p.run(ctx)
	if failure, ok := errors.AsType[*expr.Error](err); ok {
		err = runtime.StalledError{Reason: "RenderFailed", Message: fmt.Sprintf("The Blueprint cannot be rendered for this instance, at %s.", failure)}
	}
	return result, cmp.Or(p.store(), err)
}

// store leaves it to the runtime to find out whether anything has changed.
func (p *reconciliation) store() error {
	status, err := kruntime.DefaultUnstructuredConverter.ToUnstructured(&p.status)
	if stored, _ := p.Object.Object["status"].(map[string]any); p.fields == nil {
		p.fields = maps.Clone(stored)
		maps.DeleteFunc(p.fields, func(name string, _ any) bool { return graph.IsOwnStatus(name) })
	}
	maps.Copy(status, p.fields)
	p.Object.Object["status"] = status
	return err
}

func waiting(reason, format string, args ...any) error {
	return runtime.WaitingError{Reason: reason, Message: fmt.Sprintf(format, args...), After: idle}
}

// run returns an error unless every child has been applied, so that nothing is pruned otherwise.
func (p *reconciliation) run(ctx context.Context) (reconcile.Result, error) {
	if p.lifecycle.Paused {
		p.status.Health = v1alpha1.HealthUnknown
		return reconcile.Result{}, waiting("Paused", "It is paused, and left as it is.")
	}
	if p.lifecycle.Stopped {
		return reconcile.Result{}, p.stop(ctx)
	}
	render, err := p.prepare(ctx)
	if err == nil {
		p.beginRestart()
		err = render.Run(&applier{ctx, p})
	}
	if err != nil {
		p.setHealthFromExisting(ctx)
		return reconcile.Result{}, err
	}
	p.fields = render.Status()
	health, why := healthOf(render.Children, render.Pending)
	result := reconcile.Result{RequeueAfter: p.followRestart(render)}
	if p.status.Health = health; p.refused != nil {
		return reconcile.Result{}, p.refused
	}
	if len(render.Pending) > 0 {
		return reconcile.Result{}, runtime.WaitingError{Reason: string(health), Message: why, After: cmp.Or(result.RequeueAfter, idle)}
	}
	p.noteInstalled()
	if health != v1alpha1.HealthHealthy {
		meta.SetStatusCondition(&p.status.Conditions, metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: string(health), Message: why})
	}
	if health != p.before {
		p.Eventf(map[bool]string{true: corev1.EventTypeWarning, false: corev1.EventTypeNormal}[health == v1alpha1.HealthDegraded], string(health), "%s", why)
	}
	return result, nil
}

func (p *reconciliation) prepare(ctx context.Context) (*graph.Renderer, error) {
	if err := p.choose(); err != nil {
		return nil, err
	}
	var config corev1.ConfigMap
	if p.graph.Spec.Config != nil {
		if err := p.ProviderClient.Get(ctx, configKey(p.manager, p.graph), &config); err != nil {
			return nil, runtime.RetryError{Reason: "ConfigMissing", Message: "The provider's configuration cannot be read.", Err: err}
		}
	}
	render := p.graph.NewRenderer(p.Object, p.Tenant.Path.String(), p.Tenant.Cluster.String(), config.Data)
	for _, r := range p.graph.Requires {
		if err := p.resolveRequirement(ctx, render, r); err != nil {
			return nil, err
		}
	}
	return render, nil
}

func (p *reconciliation) choose() error {
	if p.graph = p.catalog.Latest; p.lifecycle.Version != "" {
		p.graph = p.catalog.ByVersion[p.lifecycle.Version]
	}
	if p.graph == nil {
		return runtime.StalledError{Reason: "NoSuchVersion", Message: fmt.Sprintf("There is no version %q. Set spec.lifecycle.version to one of %s, or remove it.",
			p.lifecycle.Version, strings.Join(slices.Sorted(maps.Keys(p.catalog.ByVersion)), ", "))}
	}
	if installed, err := semver.NewVersion(p.status.InstalledVersion); err == nil && p.graph.Version.LessThan(installed) && !p.lifecycle.ForceDowngrade {
		p.refused = runtime.StalledError{Reason: "DowngradeRefused", Message: fmt.Sprintf(
			"Version %s is below the installed %s. Pin that in spec.lifecycle.version, or set spec.lifecycle.forceDowngrade.", p.graph.Version, installed)}
		if p.graph = p.catalog.ByVersion[p.status.InstalledVersion]; p.graph == nil {
			return p.refused
		}
	}
	return nil
}

func (p *reconciliation) noteInstalled() {
	from, to := p.status.InstalledVersion, p.graph.Spec.Version
	switch installed, err := semver.NewVersion(from); {
	case from == to:
	case err != nil:
		p.Eventf(corev1.EventTypeNormal, "Installed", "Installed version %s.", to)
	default:
		p.Eventf(corev1.EventTypeNormal, map[bool]string{true: "Downgraded", false: "Upgraded"}[p.graph.Version.LessThan(installed)], "Moved from version %s to %s.", installed, to)
	}
	p.status.InstalledVersion = to
}
