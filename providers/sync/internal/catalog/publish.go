package catalog

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/api/sync/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/providers/sync/internal/mapping"
	"github.com/bindery-kcp/bindery/runtime"
)

// maxFindings is the limit of status.held.findings.
const maxFindings = 100

// publish puts an offer's schema into its export, and returns the schema's name. If the gate finds breaking changes
// that have not been accepted, it sets status.held instead.
func (r reconciler) publish(ctx context.Context, req request, offer *mapping.Offer, claims []publish.Claim) (string, error) {
	kind := schema.GroupKind{Group: offer.CRD.Spec.Group, Kind: offer.CRD.Spec.Names.Kind}
	live, err := offering.LiveSchema(ctx, req.APIReader, offer.Spec.Export, kind)
	if err != nil {
		return "", err
	}
	export := publish.Export{
		Name:      offer.Spec.Export,
		CRDs:      []*apiextensionsv1.CustomResourceDefinition{offering.InVersions(offer.CRD, sets.New(offer.Spec.Source.Version), live)},
		Claims:    claims,
		Labels:    map[string]string{v1alpha1.ExportLabel: "true"},
		Publisher: publisherOf(offer.CRD.Name),
	}

	// The runtime keeps each tenant's objects from being reconciled until that tenant has the schema.
	options := publish.Options{Wait: -1}
	result, err := options.Apply(ctx, r.manager.ProviderConfig(), export)
	if errors.Is(err, publish.ErrBreaking) && !errors.Is(err, publish.ErrVersionInUse) {
		held := heldFor(result.Breaks)
		if req.Object.Annotations[v1alpha1.AcceptAnnotation] != held.ID {
			req.Object.Status.Held = held
			return "", offering.Stalled("BreakingChange", heldError(req.Object.Name, offer.LostVersion))
		}
		options.Accept = idsOf(result.Breaks)
		result, err = options.Apply(ctx, r.manager.ProviderConfig(), export)
	}
	for resource, tenants := range result.Unaccepted {
		req.Eventf(corev1.EventTypeWarning, "ClaimAdded", "%d tenants have yet to accept the claim on %s.", len(tenants), resource)
	}

	switch {
	case err == nil:
		return result.Schemas[0], nil
	case apierrors.IsInvalid(err):
		return "", offering.Stalled("Invalid", fmt.Errorf("kcp refuses the schema: %w", err))
	default:
		return "", runtime.RetryError{Reason: "PublishFailed", Message: err.Error(), After: offering.RetryInterval}
	}
}

// publisherOf returns the publisher of a resource, given as PLURAL.GROUP. It is stored on exports, so it must never change.
func publisherOf(resource string) string {
	return "sync-" + shortHash(resource)
}

// resourceOf returns the resource of an APIResourceSchema, whose name has the form PREFIX.PLURAL.GROUP.
func resourceOf(schemaName string) string {
	_, resource, _ := strings.Cut(schemaName, ".")
	return resource
}

// wasPublishedHere reports whether a SyncedResource has put a schema into an export, which may have other programs'
// too. Package publish keeps an annotation for each publisher.
func wasPublishedHere(export *apisv1alpha1.APIExport, schemaName string) bool {
	for key := range export.Annotations {
		if strings.HasSuffix(key, publisherOf(resourceOf(schemaName))) {
			return true
		}
	}
	return false
}

func heldError(name, lostVersion string) error {
	err := fmt.Errorf(`the new schema is held, because it has breaking changes; read status.held, and then run "bindery sync accept %s"`, name)
	if lostVersion != "" {
		return fmt.Errorf("no object is synced, because the backend no longer serves %s; %w", lostVersion, err)
	}
	return err
}

func heldFor(breaks []publish.Break) *v1alpha1.Held {
	held := &v1alpha1.Held{ID: shortHash(strings.Join(idsOf(breaks), ",")), Findings: []string{}}
	for _, b := range breaks[:min(len(breaks), maxFindings)] {
		held.Findings = append(held.Findings, fmt.Sprintf("%.1024s", b))
	}
	return held
}

func idsOf(breaks []publish.Break) []string {
	var ids []string
	for _, b := range breaks {
		ids = append(ids, b.ID)
	}
	slices.Sort(ids)
	return ids
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}
