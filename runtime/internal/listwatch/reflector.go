package listwatch

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
)

const (
	// listTimeout is a little above the 60 s after which kcp ends a request itself.
	listTimeout = 70 * time.Second
	// watchTimeout is how long a watch may take to open, and how long it may outlive its timeoutSeconds.
	watchTimeout = 10 * time.Second
	// A watch that stays open for longer than stableAfter resets the backoff.
	stableAfter = time.Second
	// A watch that ends more than earlyEndMargin before its timeoutSeconds has been cut short.
	earlyEndMargin = 3 * time.Second
	// maxRetryAfter limits the pause that a server can ask for with Retry-After.
	maxRetryAfter = 10 * time.Second
	minRetryDelay = 50 * time.Millisecond
)

var errRelist = errors.New("a new list was requested")

// A Reflector lists and watches a collection and passes the results to a Sink. It retries failures
// with backoff.
type Reflector[T Object] struct {
	Client *rest.RESTClient
	// Locate returns the collection. It is called before each list.
	Locate func(context.Context) (Collection, error)
	// New returns an empty object, and the pointer into which its JSON is decoded.
	New func() (obj T, target any)
	// Transform, if set, is applied to each decoded object.
	Transform func(T)
	// KeepManagedFields decodes metadata.managedFields, which is skipped otherwise.
	KeepManagedFields bool
	// Wants, if set, says which objects are passed to the Sink. The others are not decoded.
	Wants func(cluster logicalcluster.Name, namespace string) bool
	Sink  Sink[T]
	// Retry, if set, ends the backoff after a failure early.
	Retry async.Signal

	collection Collection
	// pageSize is the limit for the next page of a list. It outlasts a list that fails.
	pageSize int
	// resourceVersion is where the next watch starts. If it is empty, a list comes first.
	resourceVersion string
	// lastSeenVersion is like resourceVersion, but a failure does not clear it. It is empty before the first list.
	lastSeenVersion string
	// mustCheckVersion is set after a watch that gave no sign that the server knows resourceVersion.
	mustCheckVersion bool

	relistRequested atomic.Bool
	cancelWatch     atomic.Pointer[context.CancelCauseFunc]
}

// Fixed returns a Locate function that always returns c.
func Fixed(c Collection) func(context.Context) (Collection, error) {
	return func(context.Context) (Collection, error) { return c, nil }
}

// NewStruct is the New function for objects that are pointers to a struct S.
func NewStruct[S any]() (obj *S, target any) {
	obj = new(S)
	return obj, obj
}

// Relist ends the current watch, and makes the Reflector list again before the next one.
func (r *Reflector[T]) Relist() {
	r.relistRequested.Store(true)
	if cancel := r.cancelWatch.Load(); cancel != nil {
		(*cancel)(errRelist)
	}
}

// Run lists and watches until ctx ends.
func (r *Reflector[T]) Run(ctx context.Context) {
	backoff := async.NewBackoff()
	for ctx.Err() == nil {
		began := time.Now()
		watchedFor, err := r.listAndWatch(ctx)
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, errRelist) {
			continue
		}
		if watchedFor > stableAfter {
			backoff = async.NewBackoff()
			if err == nil {
				continue // The watch has reached its timeout, as it should.
			}
		}
		if err != nil {
			r.handleError(err)
		}
		r.waitBeforeRetry(ctx, &backoff, err, began)
	}
}

func (r *Reflector[T]) handleError(err error) {
	// After a 429, the watch can resume. After any other failure, even a broken connection, a list comes first:
	// the server may have been restored from a backup, and have reused the resource versions since.
	if !apierrors.IsTooManyRequests(err) {
		r.resourceVersion = ""
	}
	// An expired resource version is routine, and says nothing about the server's health.
	if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
		r.Sink.ReportHealth(err)
	}
}

// waitBeforeRetry waits after an attempt that began at the given time and ended with err, which may be nil.
func (r *Reflector[T]) waitBeforeRetry(ctx context.Context, backoff *wait.Backoff, err error, began time.Time) {
	if seconds, ok := apierrors.SuggestsClientDelay(err); ok && seconds > 0 {
		async.Sleep(ctx, min(time.Duration(seconds)*time.Second, maxRetryAfter))
		*backoff = async.NewBackoff()
	}
	// The time that the attempt itself took counts towards the backoff.
	delay := max(backoff.Step()-time.Since(began), minRetryDelay)
	select {
	case <-ctx.Done():
	case <-time.After(delay):
	case <-r.Retry:
		*backoff = async.NewBackoff()
		async.Sleep(ctx, backoff.Step())
	}
}

// listAndWatch lists if that is needed, and then runs one watch. It returns how long the watch was open.
func (r *Reflector[T]) listAndWatch(ctx context.Context) (watchedFor time.Duration, err error) {
	watchCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r.cancelWatch.Store(&cancel)

	if r.relistRequested.Swap(false) {
		r.resourceVersion = ""
	}
	if err := r.discardVersionIfAhead(ctx); err != nil {
		return 0, err
	}
	if r.resourceVersion == "" {
		if err := r.listIntoSink(ctx); err != nil {
			return 0, err
		}
	}

	// The only sign that a proxy has stalled a watch is that it does not end on time, so watches are short.
	// Their lengths vary so that they do not all end together.
	length := time.Duration(30+rand.IntN(30)) * time.Second
	body, err := r.openWatch(watchCtx, length)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	r.Sink.ReportHealth(nil)
	opened := time.Now()
	startVersion := r.resourceVersion
	err = r.readEvents(newStream(body, r.KeepManagedFields))
	watchedFor = time.Since(opened)

	wasSilent := r.resourceVersion == startVersion
	endedEarly := watchedFor < length-earlyEndMargin
	r.mustCheckVersion = wasSilent || endedEarly
	return watchedFor, err
}

func (r *Reflector[T]) listIntoSink(ctx context.Context) error {
	list := r.Sink.BeginList()
	resourceVersion, err := r.list(ctx, list.Add)
	if err != nil {
		return err
	}
	if IsOlder(resourceVersion, r.lastSeenVersion) {
		r.reportRestore(ctx, resourceVersion)
	}
	r.setVersion(resourceVersion)
	list.Complete()
	return nil
}

func (r *Reflector[T]) setVersion(resourceVersion string) {
	r.resourceVersion = resourceVersion
	r.lastSeenVersion = resourceVersion
}

// ListLive passes each object of one consistent list to found. After an error, it may have passed only some.
// Do not call it on a Reflector that is running.
func (r *Reflector[T]) ListLive(ctx context.Context, found func(Item[T])) error {
	_, err := r.list(ctx, found)
	return err
}

func (r *Reflector[T]) openWatch(ctx context.Context, length time.Duration) (io.ReadCloser, error) {
	request := r.collection.newRequest(r.Client, asMetadata).
		Param("watch", "true").
		Param("allowWatchBookmarks", "true").
		Param("resourceVersion", r.resourceVersion).
		Param("timeoutSeconds", strconv.Itoa(int(length.Seconds())))
	return openStream(ctx, request, watchTimeout, length+watchTimeout)
}

// readEvents passes a watch's events to the Sink. It returns nil when the server ends the watch.
func (r *Reflector[T]) readEvents(s *stream) error {
	for {
		eventType, err := readEvent(s)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if resourceVersion, skipped := r.isSkipped(s); skipped {
			r.setVersion(resourceVersion)
			continue
		}
		item, err := r.decodeItem(s)
		if err != nil {
			return err
		}
		r.setVersion(item.resourceVersion())
		if eventType != watch.Bookmark {
			r.Sink.Update(item, eventType == watch.Deleted)
		}
	}
}
