package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/runtime"
)

// An instance stays in the backend where it was installed, because its data is there. This file finds that backend
// once a Blueprint's versions have named more than one.

// backendAnnotation names an instance's backend. It is stored, so it must never change.
//
// On the children in that backend, it is the record: tenants cannot write there, and a restore of kcp does not lose
// it. On the instance it is only a hint, which says which backend to wait for while the record cannot be read.
const backendAnnotation = "blueprints.bindery.dev/backend"

// A search is the result of looking for an instance's children in the backends' caches.
type search struct {
	// found is the backend that has them, or "".
	found string
	// unreadable has the error of each backend that could not be searched. It is empty if the record was found.
	unreadable map[string]error
	isRecorded bool
}

func (r *reconciliation) searchBackends(ctx context.Context) search {
	result := search{unreadable: map[string]error{}}
	var newest time.Time
	for _, backend := range r.catalog.backendsInUse() {
		children, err := r.Backends[backend].Children(ctx)
		if err != nil {
			result.unreadable[backend] = fmt.Errorf("backend %q: %w", backend, err)
		}
		for _, child := range children {
			if child.GetAnnotations()[backendAnnotation] == backend {
				return search{found: backend, isRecorded: true}
			}
			// Without a record, the newest child decides. An instance that has moved before left its volumes behind.
			if created := child.GetCreationTimestamp().Time; result.found == "" || created.After(newest) {
				result.found = backend
				newest = created
			}
		}
	}
	return result
}

// ClaimedBackend returns the backend that an instance's annotation names, or "". The tenant can write it.
func ClaimedBackend(instance metav1.Object) string {
	return instance.GetAnnotations()[backendAnnotation]
}

// hintedBackend returns the backend that the instance itself claims to be in, or "". The tenant can write both sources.
func (r *reconciliation) hintedBackend() string {
	return cmp.Or(ClaimedBackend(r.Object), r.catalog.Backends[r.status.InstalledVersion])
}

// findBackend sets r.backend to the backend that has the instance's children, or to "" if none has.
func (r *reconciliation) findBackend(ctx context.Context) error {
	if !r.catalog.hasSeveralBackends() {
		return nil
	}
	result := r.searchBackends(ctx)
	r.backend = result.found
	return r.checkSearchIsConclusive(result)
}

// checkSearchIsConclusive returns an error if the instance may be in a backend that could not be searched.
// Installing it elsewhere would give it an empty volume and a new password.
func (r *reconciliation) checkSearchIsConclusive(result search) error {
	if result.isRecorded {
		return nil
	}
	hint := r.hintedBackend()
	isInstalled := hint != "" || r.status.InstalledVersion != ""
	hintIsInUse := slices.Contains(r.catalog.backendsInUse(), hint)
	if result.found == "" && isInstalled && !hintIsInUse && len(r.catalog.MissingBackends) > 0 {
		return backendUnavailable(fmt.Errorf("it may be in one of the backends %q; add that with --backend", r.catalog.MissingBackends))
	}

	// Even an instance that looks new may have children in any backend, if it has come back after a restore.
	var errs []error
	for backend, err := range result.unreadable {
		if result.found == "" || backend == hint {
			errs = append(errs, err)
		}
	}
	if len(errs) > 0 {
		return backendUnavailable(errors.Join(errs...))
	}
	return nil
}

// findBackendToFinalize is findBackend for an instance that is being deleted. It tells the runtime not to wait for
// the other backends. It can trust the hint: a false one does no more harm than removing the finalizer by hand.
func (r *reconciliation) findBackendToFinalize(ctx context.Context) error {
	if !r.catalog.hasSeveralBackends() {
		return nil
	}
	result := r.searchBackends(ctx)
	hint := r.hintedBackend()
	if err := result.unreadable[hint]; err != nil {
		return backendUnavailable(err)
	}
	r.backend = cmp.Or(result.found, hint)
	for _, backend := range r.catalog.backendsInUse() {
		if backend != r.backend {
			r.SkipBackend(backend)
		}
	}
	return nil
}

func backendUnavailable(cause error) error {
	return runtime.RetryError{
		Reason:  "BackendUnavailable",
		Message: "The provider cannot reach a cluster in which this instance may be installed.",
		Err:     cause,
	}
}

// backendOf returns the backend that has the children of a resource, or noBackend.
func (r *reconciliation) backendOf(resource *graph.Resource) string {
	if resource.InBackend() {
		return r.backend
	}
	return noBackend
}
