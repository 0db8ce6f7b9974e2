// Package catalog puts Blueprints into service: the leader admits and publishes each version, and every replica loads what was admitted.
package catalog

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/runtime"
)

type request = runtime.Request[*v1alpha1.Blueprint]

// recheck is how soon a Blueprint is tried again that waits for something which is not watched.
const recheck = 15 * time.Second

type reconciler struct{ *runtime.Manager }

// Setup adds the controller of Blueprints, and the task that loads them.
func Setup(m *runtime.Manager) error {
	d := reconciler{m}
	_, err := runtime.Register(m, runtime.Controller[*v1alpha1.Blueprint]{
		Name: "blueprints", ProviderWorkspace: true, Reconcile: d.reconcile, Finalize: d.finalize, Timeout: 5 * time.Minute,
		Watches: []runtime.Watch{
			{Object: &v1alpha1.Blueprint{}, Map: d.waiting},
			{Object: &v1alpha1.BlueprintRevision{}, Map: labelled},
			{Object: &apisv1alpha1.APIExport{}, Map: labelled},
		},
	})
	l := newLoader(m)
	return errors.Join(err, m.AddReadyCheck("blueprints", l.ready), m.AddTask(runtime.Task{Name: "blueprints", When: runtime.OnEveryReplica, Run: l.run}))
}

func labelled(_ context.Context, req runtime.Request[client.Object]) ([]runtime.Target, error) {
	if name := req.Object.GetLabels()[v1alpha1.BlueprintLabel]; name != "" {
		return []runtime.Target{{Name: name}}, nil
	}
	return nil, nil
}

const reasonUnavailable = "Unavailable"

// waiting returns the Blueprints that may have been waiting for another.
func (d reconciler) waiting(ctx context.Context, req runtime.Request[client.Object]) (targets []runtime.Target, _ error) {
	var all v1alpha1.BlueprintList
	err := req.Client.List(ctx, &all)
	for _, b := range all.Items {
		if ready := meta.FindStatusCondition(b.Status.Conditions, "Ready"); ready != nil && ready.Reason == reasonUnavailable && b.Name != req.Object.GetName() {
			targets = append(targets, runtime.Target{Name: b.Name})
		}
	}
	return targets, err
}

// A Blueprint's conditions are for the operator, so they have all the words of an error.
func stalled(reason string, err error) error {
	return runtime.StalledError{Reason: reason, Message: strings.ReplaceAll(err.Error(), "\n", "; ")}
}

func unavailable(err error) error {
	return runtime.RetryError{Reason: reasonUnavailable, Message: strings.ReplaceAll(err.Error(), "\n", "; "), After: recheck}
}

// admit writes the revision after the export, and the status last. Until then the running version stays in service.
func (d reconciler) reconcile(ctx context.Context, req request) (reconcile.Result, error) {
	b := req.Object
	g, err := graph.Compile(b.Name, b.Spec)
	if err != nil {
		return reconcile.Result{}, stalled("Invalid", err)
	}
	revision, err := revisionOf(b)
	if err != nil {
		return reconcile.Result{}, err
	}
	var stored v1alpha1.BlueprintRevision
	if err := req.APIReader.Get(ctx, client.ObjectKeyFromObject(revision), &stored); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	} else if err == nil && stored.Spec.Definition != revision.Spec.Definition {
		return reconcile.Result{}, stalled("VersionExists", fmt.Errorf("spec.version: %s has been published with another spec; give this one a new version", b.Spec.Version))
	}
	if err := d.checkExport(ctx, req); err != nil {
		return reconcile.Result{}, err
	}
	if revision.Spec.Backend, err = backendOf(d.Manager, g, stored.Spec.Backend); err != nil {
		return reconcile.Result{}, unavailable(err)
	}
	claims, err := d.resolve(ctx, req.Tenant.Path, g, revision.Spec.Backend)
	if err != nil {
		return reconcile.Result{}, err
	}
	if err := d.publish(ctx, req, g, claims); err != nil {
		return reconcile.Result{}, err
	}
	if stored.Name == "" {
		if err := req.Client.Create(ctx, revision); err != nil {
			return reconcile.Result{}, err
		}
	}
	if b.Status.Version != b.Spec.Version {
		req.Eventf(corev1.EventTypeNormal, "Published", "Version %s is in service.", b.Spec.Version)
	}
	b.Status.Version = b.Spec.Version
	return reconcile.Result{}, nil
}

// revisionOf has no owner reference, so that a deletion which orphans or cascades takes no version from a running instance.
func revisionOf(b *v1alpha1.Blueprint) (*v1alpha1.BlueprintRevision, error) {
	definition, err := graph.Definition(b.Spec)
	// The name is stored, so it must never change. Not every version can be part of one.
	digest := sha256.Sum256([]byte(b.Name + "@" + b.Spec.Version))
	return &v1alpha1.BlueprintRevision{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-%x", b.Name, digest[:6]), Labels: map[string]string{v1alpha1.BlueprintLabel: b.Name}},
		Spec:       v1alpha1.BlueprintRevisionSpec{Blueprint: b.Name, Version: b.Spec.Version, Definition: definition},
	}, err
}

// export reports whether an export of the Blueprint's name exists, and whether that is its own.
func export(ctx context.Context, req request) (exists, own bool, _ error) {
	var found apisv1alpha1.APIExport
	err := req.APIReader.Get(ctx, client.ObjectKeyFromObject(req.Object), &found)
	return err == nil, found.Labels[v1alpha1.BlueprintLabel] == req.Object.Name, client.IgnoreNotFound(err)
}

func (d reconciler) checkExport(ctx context.Context, req request) error {
	exists, own, err := export(ctx, req)
	if exists && !own {
		return runtime.WaitingError{Reason: "ExportTaken", After: recheck, Message: fmt.Sprintf(
			"metadata.name: an APIExport %q exists, and was not made for this Blueprint; choose another name, or label it %s=%[1]s to hand it over", req.Object.Name, v1alpha1.BlueprintLabel)}
	}
	return err
}

func (d reconciler) publish(ctx context.Context, req request, g *graph.Graph, claims []publish.Claim) error {
	options := publish.Options{AllowBreaking: req.Object.Annotations[v1alpha1.AllowBreakingAnnotation] == g.Spec.Version, Wait: 2 * time.Minute}
	// A version below the one in service is a rollback, which keeps the newer schema.
	if running, err := semver.NewVersion(req.Object.Status.Version); err == nil {
		options.KeepNewer = !options.AllowBreaking && !g.Version.GreaterThan(running)
	}
	result, err := options.Apply(ctx, d.ProviderConfig(), publish.Export{
		Name: g.Name, CRDs: []*apiextensionsv1.CustomResourceDefinition{g.CRD}, Claims: claims, Labels: map[string]string{v1alpha1.BlueprintLabel: g.Name},
	})
	for resource, tenants := range result.Unaccepted {
		req.Eventf(corev1.EventTypeWarning, "ClaimAdded", "%d tenants have yet to accept the claim on %s.", len(tenants), resource)
	}
	switch {
	case errors.Is(err, publish.ErrBreaking):
		return stalled("BreakingChange", fmt.Errorf("spec.api: annotate it %s=%s if this is meant: %w", v1alpha1.AllowBreakingAnnotation, g.Spec.Version, err))
	case errors.Is(err, publish.ErrNotInForce):
		req.Eventf(corev1.EventTypeWarning, "NotInForce", "%.900s", err)
	case apierrors.IsInvalid(err):
		return stalled("Invalid", fmt.Errorf("spec.api: %w", err))
	case err != nil:
		return runtime.RetryError{Reason: "PublishFailed", Message: err.Error(), After: recheck}
	}
	return nil
}

// retire leaves the export, which holds the identity of whatever tenants may yet store.
func (d reconciler) finalize(ctx context.Context, req request) (reconcile.Result, error) {
	_, own, err := export(ctx, req)
	if err != nil {
		return reconcile.Result{}, err
	}
	if !own && req.Object.Status.Version != "" {
		return reconcile.Result{}, unavailable(fmt.Errorf("the deletion waits, because the instances cannot be counted without the export and its label %s; "+
			"restore those, or remove this Blueprint's finalizer", v1alpha1.BlueprintLabel))
	}
	if own {
		holdings, err := publish.Count(ctx, d.ProviderConfig(), req.Object.Name)
		if err != nil {
			return reconcile.Result{}, unavailable(fmt.Errorf("the deletion waits, because the instances cannot be counted: %w", err))
		}
		objects := 0
		for _, holding := range holdings {
			objects += holding.Objects
		}
		if objects > 0 {
			return reconcile.Result{}, runtime.WaitingError{Reason: "InstancesRemain", After: 5 * time.Second,
				Message: fmt.Sprintf("The deletion waits until tenants have deleted their instances. Instances: %d. Tenants: %d.", objects, len(holdings))}
		}
	}
	return reconcile.Result{}, req.Client.DeleteAllOf(ctx, &v1alpha1.BlueprintRevision{}, client.MatchingLabels{v1alpha1.BlueprintLabel: req.Object.Name})
}
