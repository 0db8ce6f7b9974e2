package instance

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/rollout"
	"github.com/bindery-kcp/bindery/runtime"
)

// This file is an instance's part in rollouts: it runs the release in its rollout.Record, and notes there how that goes.

func (r *reconciliation) store() rollout.Store {
	return rollout.Store{Blueprint: r.catalog.Latest.Name, Namespace: r.manager.Namespace()}
}

// readRecord sets r.record if the Blueprint has a rollout.
func (r *reconciliation) readRecord(ctx context.Context) error {
	status, policy := r.catalog.Rollout, r.catalog.RolloutPolicy
	if status == nil {
		return nil
	}
	// A tenant must not get into the first wave, where it can halt everybody, by showing another's path.
	if policy != nil && policy.UsesPaths() {
		if err := r.manager.CheckPath(ctx, r.Tenant); err != nil {
			return err
		}
	}
	record, err := r.store().Get(ctx, r.ProviderClient, r.Object.GetUID())
	if err != nil {
		return err
	}
	r.storedRecord = record
	if record.Rollout >= status.FirstID {
		record.Workspace = r.Tenant.Path.String()
		r.record = &record
		return nil
	}

	record = record.StartedFor(r.Object, r.Tenant, status, policy, r.status.InstalledVersion)
	r.record = &record
	if record.Release == rollout.Stable(status) {
		return nil
	}
	// A rollback finds the instances with the new release by their records, so this one needs its own first.
	record, err = r.store().Put(ctx, r.ProviderClient, record)
	r.storedRecord = record
	return err
}

// assignedVersion returns the version that the instance gets unless it pins another.
func (r *reconciliation) assignedVersion() (*graph.Graph, error) {
	if r.record == nil {
		return r.catalog.Latest, nil
	}
	return r.graphOf(r.record.Release)
}

// errVersionNotLoaded usually means that this replica has seen an assignment before the revision. A new catalog enqueues all instances.
var errVersionNotLoaded = waiting("VersionUnavailable", "The provider does not have the version that this instance is to run.")

func (r *reconciliation) graphOf(release v1alpha1.Release) (*graph.Graph, error) {
	if g := r.catalog.ByVersion[release.Version]; g != nil {
		return g, nil
	}
	return nil, errVersionNotLoaded
}

// assignedRelease returns the zero value if the Blueprint has no rollout.
func (r *reconciliation) assignedRelease() v1alpha1.Release {
	if r.record == nil {
		return v1alpha1.Release{}
	}
	return r.record.Release
}

// releaseOfNamespace returns the version and the release whose backendNamespace applies. It ignores pins, so that no
// tenant can escape a new quota. Instances that share the namespace must agree, so the one that was upgraded last decides.
func (r *reconciliation) releaseOfNamespace(ctx context.Context) (*graph.Graph, v1alpha1.Release, error) {
	if r.record == nil {
		return r.catalog.Latest, v1alpha1.Release{}, nil
	}
	release, err := r.store().NewestInNamespace(ctx, r.ProviderClient, *r.record)
	if err != nil {
		return nil, release, err
	}
	g, err := r.graphOf(release)
	return g, release, err
}

// configFor returns the data of a version's spec.config: as it is in a release if that has the same ConfigMap, and
// otherwise as it is now.
func (r *reconciliation) configFor(ctx context.Context, g *graph.Graph, release v1alpha1.Release) (map[string]string, error) {
	store := r.store()
	key := store.ConfigKey(g.Spec.Config)
	if released := r.catalog.ByVersion[release.Version]; released != nil && release.Config != "" {
		if store.ConfigKey(released.Spec.Config) == key {
			return store.Config(ctx, r.ProviderClient, release)
		}
	}
	var config corev1.ConfigMap
	err := r.ProviderClient.Get(ctx, key, &config)
	return config.Data, err
}

// writeRecord notes the outcome of a reconcile in the instance's record.
func (r *reconciliation) writeRecord(ctx context.Context, outcome error) error {
	lostRace := apierrors.IsConflict(outcome) || apierrors.IsAlreadyExists(outcome)
	if r.record == nil || lostRace || ctx.Err() != nil || errors.Is(outcome, errVersionNotLoaded) {
		return nil
	}
	condition, message := r.conditionAfter(outcome)
	record := r.record.WithObservation(rollout.Observation{
		Condition:  condition,
		Message:    message,
		Generation: r.Object.GetGeneration(),
		At:         time.Now(),
	})
	if reflect.DeepEqual(record, r.storedRecord) {
		return nil
	}
	if _, err := r.store().Put(ctx, r.ProviderClient, record); rollout.IgnoreLostRace(err) != nil {
		return fmt.Errorf("recording the instance for rollouts: %w", err)
	}
	return nil
}

// conditionAfter judges by what this reconcile has found, and never by the stored status, which the tenant can write.
// Its message is one that the tenant sees too, and so has no secret.
func (r *reconciliation) conditionAfter(outcome error) (rollout.Condition, string) {
	switch {
	case r.lifecycle.Paused:
		return rollout.Paused, ""
	case r.lifecycle.Stopped:
		return rollout.Stopped, ""
	case r.lifecycle.Version != "" || r.downgradeErr != nil:
		return rollout.Pinned, ""
	case r.Backends[r.backend].Err() != nil:
		return rollout.Unreachable, ""
	case outcome == nil && r.status.Health == v1alpha1.HealthHealthy:
		return rollout.Healthy, ""
	}

	if stalled, ok := errors.AsType[runtime.StalledError](outcome); ok {
		return rollout.Failing, stalled.Message
	}
	if retry, ok := errors.AsType[runtime.RetryError](outcome); ok {
		return rollout.Progressing, retry.Message
	}
	message := "Its reconcile has failed. The provider's log says why."
	if waiting, ok := errors.AsType[runtime.WaitingError](outcome); ok {
		message = waiting.Message
	} else if outcome != nil {
		return rollout.Progressing, message
	} else if ready := meta.FindStatusCondition(r.status.Conditions, "Ready"); ready != nil {
		message = ready.Message
	}
	if r.status.Health == v1alpha1.HealthDegraded {
		return rollout.Failing, message
	}
	return rollout.Progressing, message
}

// watchRecords enqueues an instance when its record changes.
func watchRecords(store rollout.Store) runtime.Watch {
	isOfBlueprint := func(obj client.Object) bool { return obj.GetLabels()[v1alpha1.BlueprintLabel] == store.Blueprint }
	return runtime.Watch{
		Object:            &corev1.ConfigMap{},
		ProviderWorkspace: true,
		Predicates:        []predicate.Predicate{predicate.NewPredicateFuncs(isOfBlueprint)},
		Map: func(_ context.Context, req runtime.Request[client.Object]) ([]runtime.Target, error) {
			record, ok := store.Decode(req.Object)
			if !ok {
				return nil, nil
			}
			return []runtime.Target{{Cluster: logicalcluster.Name(record.Cluster), Namespace: record.Namespace, Name: record.Name}}, nil
		},
	}
}
