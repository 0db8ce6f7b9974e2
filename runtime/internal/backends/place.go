package backends

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bindery-kcp/bindery/internal/records"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// recheckInterval is how soon an object that cannot be placed is looked at again. A change of the backends enqueues it sooner.
const recheckInterval = 30 * time.Second

var (
	errNoBackend = &status.Error{
		Class:   status.Waiting,
		Reason:  "NoBackend",
		Message: "The provider has no cluster that suits this object and takes new ones.",
		After:   recheckInterval,
	}
	errConflict = &status.Error{
		Class:  status.Waiting,
		Reason: "PlacementConflict",
		Message: "The objects of one namespace run in one cluster, and this object asks for another cluster than they have. " +
			"Create it in another namespace.",
		After: recheckInterval,
	}
)

func unavailable(cause error) error {
	return &status.Error{
		Class:   status.Retry,
		Reason:  "BackendUnavailable",
		Message: "The provider cannot reach the cluster for this object.",
		Cause:   cause,
	}
}

// Missing returns the error for an object whose recorded backend the manager does not have.
func Missing(backend string) error {
	return unavailable(fmt.Errorf("it is placed in the backend %q, which is missing; add that again", backend))
}

// A Request asks for the backend of one object.
type Request struct {
	*User
	Owner     children.Owner
	Workspace string
	// MayHaveChildren reports whether any object in the owner's namespace has been reconciled before.
	MayHaveChildren func() bool
}

func keyOf(owner children.Owner) records.PlacementKey {
	return records.PlacementKey{Export: owner.Export, Cluster: owner.Cluster, Namespace: owner.Namespace}
}

// Installed returns the backend in which the caches show the object's children, or "". It sends no request.
func (p *Placer) Installed(req Request) string {
	record, _ := p.cached(keyOf(req.Owner))
	for _, name := range record.Backends {
		if backend, exists := req.Use(name); exists && backend.HasCachedChildren(req.Owner) {
			return name
		}
	}
	return ""
}

// Find returns all backends that may have children of an object. It chooses none.
func (p *Placer) Find(ctx context.Context, req Request) ([]string, error) {
	record, _, err := p.recordOrSearch(ctx, req)
	if err != nil {
		return nil, err
	}
	_, err = p.backendsOf(record)
	return record.Backends, err
}

// Place returns the backend for an object that is not Installed. It chooses one if the object's namespace has none.
func (p *Placer) Place(ctx context.Context, req Request, selector labels.Selector) (string, error) {
	record, found, err := p.recordOrSearch(ctx, req)
	if err != nil {
		return "", err
	}
	if len(record.Backends) == 0 {
		return p.choose(ctx, req, selector, found)
	}
	if name, err := p.joinOrRelease(ctx, req, selector, record); name != "" || err != nil {
		return name, err
	}
	return p.choose(ctx, req, selector, p.search(ctx, req))
}

// recordOrSearch reads the record of an object's namespace. Without one, it searches the backends, and records those
// that have children: they may have got them before there was a placement, or a restore may have lost the record.
func (p *Placer) recordOrSearch(ctx context.Context, req Request) (records.Placement, searchResult, error) {
	stored, err := records.Get(ctx, tenantclient.APIReader(p.Provider), p.Namespace, keyOf(req.Owner).ConfigMapName())
	if record, ok := records.ReadPlacement(stored); ok || err != nil {
		return record, searchResult{}, err
	}

	found := p.search(ctx, req)
	// Installing an object anew would give it an empty volume and a new password.
	if err := found.err(); err != nil && req.MayHaveChildren() {
		return records.Placement{}, found, unavailable(err)
	}
	if len(found.withChildren) == 0 {
		return records.Placement{}, found, nil
	}
	record, err := p.create(ctx, req, found.withChildren)
	return record, found, err
}

// joinOrRelease returns the recorded backend if the object goes there. It returns "" if it has deleted the record,
// which it does if the backend does not suit the object, and the namespace has nothing in it.
func (p *Placer) joinOrRelease(ctx context.Context, req Request, selector labels.Selector, record records.Placement) (string, error) {
	recorded, err := p.backendsOf(record)
	if err != nil {
		return "", err
	}
	index := slices.IndexFunc(recorded, func(b Backend) bool { return selector.Matches(b.Labels) })
	if len(recorded) == 1 && index == 0 && !recorded[0].Cordoned {
		return recorded[0].Name, nil
	}

	for _, b := range recorded {
		inUse, _ := req.Use(b.Name)
		own, err := inUse.CachedChildren(ctx, req.Owner)
		if err != nil {
			return "", unavailable(err)
		}
		if len(own) > 0 {
			return b.Name, nil
		}
	}
	isReleased, err := p.release(ctx, record, 1)
	switch {
	case errors.Is(err, errInUse) && index < 0:
		return "", apierrors.NewConflict(corev1.Resource("configmaps"), record.ConfigMapName(), err)
	case err != nil && !errors.Is(err, errInUse):
		return "", unavailable(err)
	case isReleased:
		return "", nil
	case !slices.ContainsFunc(p.Backends.All(), func(b Backend) bool { return selector.Matches(b.Labels) }):
		return "", errNoBackend
	case index < 0:
		return "", errConflict
	default:
		return recorded[index].Name, nil
	}
}

func (p *Placer) backendsOf(record records.Placement) ([]Backend, error) {
	var all []Backend
	for _, name := range record.Backends {
		b, exists := p.Backends.Get(name)
		if !exists {
			return nil, Missing(name)
		}
		all = append(all, b)
	}
	return all, nil
}

// choose records the backend with the least load among those that can take the object.
func (p *Placer) choose(ctx context.Context, req Request, selector labels.Selector, found searchResult) (string, error) {
	if err := p.WaitUntilReadable(ctx); err != nil {
		return "", err
	}
	candidates, err := candidatesFor(selector, p.Backends.All(), found)
	if err != nil {
		return "", err
	}

	// The choice counts as load at once, so that objects which arrive together are spread too.
	key := keyOf(req.Owner)
	p.mu.Lock()
	name := slices.MinFunc(candidates, func(a, b string) int { return p.loadOf(a) - p.loadOf(b) })
	p.chosen[key] = name
	p.mu.Unlock()

	_, err = p.create(ctx, req, []string{name})
	if _, isCached := p.cached(key); err != nil || isCached {
		p.mu.Lock()
		delete(p.chosen, key)
		p.mu.Unlock()
	}
	return name, err
}

// candidatesFor returns the backends to choose from, of which there is at least one. It prefers those that have a
// counterpart of the tenant's namespace from earlier objects.
func candidatesFor(selector labels.Selector, all []Backend, found searchResult) ([]string, error) {
	var candidates, preferred []string
	var unreachable []error
	for _, b := range all {
		if b.Cordoned || !selector.Matches(b.Labels) {
			continue
		}
		err, wasSearched := found.errs[b.Name]
		if err != nil {
			unreachable = append(unreachable, err)
		}
		if err != nil || !wasSearched {
			continue
		}
		candidates = append(candidates, b.Name)
		if slices.Contains(found.withNamespace, b.Name) {
			preferred = append(preferred, b.Name)
		}
	}
	switch {
	case len(preferred) > 0:
		return preferred, nil
	case len(candidates) > 0:
		return candidates, nil
	case len(unreachable) > 0:
		return nil, unavailable(errors.Join(unreachable...))
	default:
		return nil, errNoBackend
	}
}

// create stores a record. If another reconcile was faster, its error is one that is retried quietly.
func (p *Placer) create(ctx context.Context, req Request, backends []string) (records.Placement, error) {
	record := records.Placement{
		PlacementKey: keyOf(req.Owner),
		Installation: req.Owner.Installation,
		Workspace:    req.Workspace,
		Backends:     backends,
	}
	return record, tenantclient.NewLive(p.Provider).Create(ctx, record.ConfigMap(p.Namespace))
}
