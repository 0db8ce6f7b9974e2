package publish

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/survey"
)

var raceBackoff = wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.6, Jitter: 1}

func isRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// applyExport plans again if the export has changed meanwhile, so that no write passes the gate on old facts.
func (p *publisher) applyExport(ctx context.Context) error {
	err := retry.OnError(raceBackoff, isRace, func() error { return p.attempt(ctx) })
	if err == nil || p.DryRun && errors.Is(err, ErrBreaking) {
		p.result.Steps, p.result.Warnings = append(p.result.Steps, p.plan.steps...), append(p.result.Warnings, p.plan.warnings...)
	}
	return err
}

// attempt edits the export as unstructured data, so that fields of a newer kcp survive.
func (p *publisher) attempt(ctx context.Context) error {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(schema.GroupVersionKind{Group: "apis.kcp.io", Version: map[bool]string{true: "v1alpha2", false: "v1alpha1"}[p.hasVerbs], Kind: "APIExport"})
	live.SetName(p.export.Name)
	if err := p.client.Get(ctx, client.ObjectKeyFromObject(live), live); client.IgnoreNotFound(err) != nil {
		return err
	}
	want, isNew := live.DeepCopy(), live.GetResourceVersion() == ""
	if isNew {
		if err := p.keepIdentity(ctx, want); err != nil {
			return err
		}
	}
	if err := p.makePlan(ctx, want); err != nil {
		return err
	}
	write := func(dryRun ...string) error {
		switch {
		case isNew:
			return explainClaim(p.client.Create(ctx, want.DeepCopy(), &client.CreateOptions{DryRun: dryRun}), want)
		case reflect.DeepEqual(live, want):
			return nil
		}
		return explainClaim(p.client.Update(ctx, want.DeepCopy(), &client.UpdateOptions{DryRun: dryRun}), want)
	}
	if isNew {
		p.plan.steps = slices.Insert(p.plan.steps, 0, "create the export "+p.export.Name)
	} else if len(p.plan.steps) == 0 && !reflect.DeepEqual(live, want) {
		p.plan.steps = []string{"update the export's labels and annotations"}
	}
	if err := cmp.Or(p.trySchemas(ctx), write(metav1.DryRunAll), p.gate(ctx)); err != nil {
		return err
	}
	// Schemas come first, so that the export never names one that is missing.
	if err := p.applySchemas(ctx); err != nil || p.DryRun {
		return err
	}
	return write()
}

// A listing is the list of an export that names its schemas, in either version of the API.
type listing struct {
	export   *unstructured.Unstructured
	v1alpha2 bool
}

func (l listing) field() string {
	return map[bool]string{true: "resources", false: "latestResourceSchemas"}[l.v1alpha2]
}

func schemaIn(entry any) string {
	if fields, ok := entry.(map[string]any); ok {
		entry = fields["schema"]
	}
	name, _ := entry.(string)
	return name
}

// schemas returns their names by resource.
func (l listing) schemas() map[string]string {
	found := map[string]string{}
	entries, _, _ := unstructured.NestedSlice(l.export.Object, "spec", l.field())
	for _, entry := range entries {
		found[survey.ResourceOf(schemaIn(entry)).String()] = schemaIn(entry)
	}
	return found
}

// set removes a resource if s is nil.
func (l listing) set(resource string, s *apisv1alpha1.APIResourceSchema) {
	same := func(entry any) bool { return survey.ResourceOf(schemaIn(entry)).String() == resource }
	switch {
	case s == nil:
		replace(l.export, l.field(), same)
	case l.v1alpha2:
		replace(l.export, l.field(), same, map[string]any{"group": s.Spec.Group, "name": s.Spec.Names.Plural, "schema": s.Name, "storage": map[string]any{"crd": map[string]any{}}})
	default:
		replace(l.export, l.field(), same, s.Name)
	}
}

// replace puts entries in the place of the one that matches in the list spec.<field>, or else at its end.
func replace(export *unstructured.Unstructured, field string, matches func(any) bool, entries ...any) {
	list, _, _ := unstructured.NestedSlice(export.Object, "spec", field)
	if i := slices.IndexFunc(list, matches); i >= 0 {
		list = slices.Replace(list, i, i+1, entries...)
	} else {
		list = append(list, entries...)
	}
	_ = unstructured.SetNestedSlice(export.Object, list, "spec", field) // The server has checked that spec is a map.
}
