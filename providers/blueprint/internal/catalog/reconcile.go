package catalog

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/rollout"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/runtime"
)

type request = runtime.Request[*v1alpha1.Blueprint]

// clients is the part of *runtime.Manager that the reconciler uses.
type clients interface {
	ProviderConfig() *rest.Config
	ProviderClient() client.Client
	Namespace() string
	Backends() []string
	ReachableBackends(labels.Selector) []string
	BackendClient(name string) client.Client
}

// A reconciler validates and publishes Blueprints.
type reconciler struct {
	manager clients
}

// blueprintFromLabel maps an APIExport or a BlueprintRevision to the Blueprint that its label names.
func blueprintFromLabel(_ context.Context, req runtime.Request[client.Object]) ([]runtime.Target, error) {
	name := req.Object.GetLabels()[v1alpha1.BlueprintLabel]
	if name == "" {
		return nil, nil
	}
	return []runtime.Target{{Name: name}}, nil
}

// unavailableBlueprints maps a changed Blueprint to the others that are Unavailable, since they may be waiting for it.
func unavailableBlueprints(ctx context.Context, req runtime.Request[client.Object]) ([]runtime.Target, error) {
	var blueprints v1alpha1.BlueprintList
	if err := req.Client.List(ctx, &blueprints); err != nil {
		return nil, err
	}

	var targets []runtime.Target
	for _, b := range blueprints.Items {
		ready := meta.FindStatusCondition(b.Status.Conditions, "Ready")
		isUnavailable := ready != nil && ready.Reason == offering.ReasonUnavailable
		if isUnavailable && b.Name != req.Object.GetName() {
			targets = append(targets, runtime.Target{Name: b.Name})
		}
	}
	return targets, nil
}

// reconcile puts the Blueprint's version into service. It publishes the export, then creates the revision, and sets
// status.version last. The loader follows status.version, so the previous version runs until every step has succeeded.
func (r reconciler) reconcile(ctx context.Context, req request) (reconcile.Result, error) {
	b := req.Object
	g, err := graph.CompileAccepted(b.Name, b.Spec)
	_, rolloutErr := rollout.Compile(b.Spec.Rollout)
	if err := errors.Join(err, rolloutErr); err != nil {
		return reconcile.Result{}, offering.Stalled("Invalid", err)
	}

	revision, err := newRevision(b)
	if err != nil {
		return reconcile.Result{}, err
	}
	existing, err := existingRevision(ctx, req.APIReader, revision)
	if err != nil {
		return reconcile.Result{}, err
	}
	if existing == nil {
		// Only a new version has to pass every check.
		if _, err := graph.Compile(b.Name, b.Spec); err != nil {
			return reconcile.Result{}, offering.Stalled("Invalid", err)
		}
	}
	if err := checkExportOwner(ctx, req); err != nil {
		return reconcile.Result{}, err
	}

	// A version stays with the backend that it was first accepted for.
	acceptedBackend := ""
	if existing != nil {
		acceptedBackend = existing.Spec.Backend
	}
	var exampleBackend string
	revision.Spec.Backend, exampleBackend, err = r.backendsFor(g, acceptedBackend)
	if err != nil {
		return reconcile.Result{}, offering.Unavailable(err)
	}

	claims, err := r.resolve(ctx, req.Tenant.Path, g, exampleBackend)
	if err != nil {
		return reconcile.Result{}, err
	}
	revisions, err := revisionsOf(ctx, req.APIReader, b.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	if err := r.publish(ctx, req, g, claims, revisions); err != nil {
		return reconcile.Result{}, err
	}
	if existing == nil {
		if err := req.Client.Create(ctx, revision); err != nil {
			return reconcile.Result{}, err
		}
	}

	if err := r.enableRollouts(ctx, req, append(revisions, *revision)); err != nil {
		return reconcile.Result{}, err
	}
	if b.Status.Version != b.Spec.Version {
		req.Eventf(corev1.EventTypeNormal, "Published", "Version %s is in service.", b.Spec.Version)
	}
	b.Status.Version = b.Spec.Version
	b.Status.Backends = backendsEverNamed(b, append(revisions, *revision))
	b.Status.Placement = offering.PlacementInService(b.Spec.Placement, b.Status.Placement, revision.Spec.Backend)
	b.Status.Limits = offering.LimitsInService(b.Spec.Limits, b.Status.Limits)
	return reconcile.Result{}, nil
}

// enableRollouts adds or removes status.rollout. It is stored together with a new status.version, so that no replica
// sees that version without knowing that the instances have to wait for it.
func (r reconciler) enableRollouts(ctx context.Context, req request, revisions []v1alpha1.BlueprintRevision) error {
	b := req.Object
	if b.Spec.Rollout == nil {
		b.Status.Rollout = nil
	}
	if b.Spec.Rollout == nil || b.Status.Rollout != nil {
		return nil
	}

	running := b.Spec
	for _, revision := range revisions {
		if revision.Spec.Version == b.Status.Version {
			running = v1alpha1.BlueprintSpec{}
			if err := json.Unmarshal([]byte(revision.Spec.Definition), &running); err != nil {
				return err
			}
		}
	}
	release, err := r.storeOf(b).SaveCurrentRelease(ctx, req.Client, running)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	b.Status.Rollout = rollout.First(release, time.Now())
	return nil
}

func (r reconciler) storeOf(b *v1alpha1.Blueprint) rollout.Store {
	return rollout.Store{Blueprint: b.Name, Namespace: r.manager.Namespace()}
}

// isMoreThanProgress filters out the writes of package coordinator, which must not have a Blueprint published again.
func isMoreThanProgress(update event.UpdateEvent) bool {
	withoutProgress := func(obj client.Object) *v1alpha1.Blueprint {
		b, _ := obj.DeepCopyObject().(*v1alpha1.Blueprint)
		b.ResourceVersion = ""
		b.Status.Instances = nil
		if b.Status.Rollout != nil {
			b.Status.Rollout = &v1alpha1.RolloutStatus{}
		}
		return b
	}
	return !equality.Semantic.DeepEqual(withoutProgress(update.ObjectOld), withoutProgress(update.ObjectNew))
}

func revisionsOf(ctx context.Context, reader client.Reader, blueprint string) ([]v1alpha1.BlueprintRevision, error) {
	var revisions v1alpha1.BlueprintRevisionList
	err := reader.List(ctx, &revisions, client.MatchingLabels{v1alpha1.BlueprintLabel: blueprint})
	return revisions.Items, err
}

// backendsEverNamed adds the backends of revisions to those in the Blueprint's status, which outlast the revisions.
func backendsEverNamed(b *v1alpha1.Blueprint, revisions []v1alpha1.BlueprintRevision) []string {
	backends := sets.New(b.Status.Backends...)
	for _, revision := range revisions {
		if revision.Spec.Backend != "" {
			backends.Insert(revision.Spec.Backend)
		}
	}
	return slices.Sorted(maps.Keys(backends))
}

// newRevision returns the revision for a Blueprint's current spec. It has no owner reference, so that the garbage
// collector cannot delete a version that running instances still use.
func newRevision(b *v1alpha1.Blueprint) (*v1alpha1.BlueprintRevision, error) {
	definition, err := graph.Definition(b.Spec)
	if err != nil {
		return nil, err
	}

	// The name has a hash, because a version may contain characters that a name may not.
	// Stored revisions are found by this name, so the formula must never change.
	hash := sha256.Sum256([]byte(b.Name + "@" + b.Spec.Version))
	return &v1alpha1.BlueprintRevision{
		ObjectMeta: metav1.ObjectMeta{
			Name:   fmt.Sprintf("%s-%x", b.Name, hash[:6]),
			Labels: map[string]string{v1alpha1.BlueprintLabel: b.Name},
		},
		Spec: v1alpha1.BlueprintRevisionSpec{Blueprint: b.Name, Version: b.Spec.Version, Definition: definition},
	}, nil
}

// existingRevision returns the stored revision of the same version as want, or nil if there is none.
// It fails if that revision has another definition, because a published version is immutable.
func existingRevision(
	ctx context.Context, reader client.Reader, want *v1alpha1.BlueprintRevision,
) (*v1alpha1.BlueprintRevision, error) {
	var existing v1alpha1.BlueprintRevision
	if err := reader.Get(ctx, client.ObjectKeyFromObject(want), &existing); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	if existing.Spec.Definition != want.Spec.Definition {
		return nil, offering.Stalled("VersionExists", fmt.Errorf(
			"spec.version: %s has been published with another spec; give this one a new version", want.Spec.Version))
	}
	return &existing, nil
}

// findExport reports whether an APIExport has the Blueprint's name, and whether its label says that the Blueprint owns it.
func findExport(ctx context.Context, req request) (exists, owned bool, err error) {
	var export apisv1alpha1.APIExport
	if err := req.APIReader.Get(ctx, client.ObjectKeyFromObject(req.Object), &export); err != nil {
		return false, false, client.IgnoreNotFound(err)
	}
	return true, export.Labels[v1alpha1.BlueprintLabel] == req.Object.Name, nil
}

// checkExportOwner keeps a Blueprint from overwriting an APIExport that somebody else created.
func checkExportOwner(ctx context.Context, req request) error {
	exists, owned, err := findExport(ctx, req)
	if err != nil {
		return err
	}
	if !exists || owned {
		return nil
	}

	name := req.Object.Name
	message := fmt.Sprintf("metadata.name: an APIExport %q exists, and was not made for this Blueprint; "+
		"choose another name, or label the export %s=%s to let the Blueprint adopt it", name, v1alpha1.BlueprintLabel, name)
	return runtime.WaitingError{Reason: "ExportTaken", Message: message, After: offering.RetryInterval}
}
