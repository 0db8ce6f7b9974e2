// Package listwatch follows a collection on a server. Unlike client-go's
// reflector it decodes object by object, so that one which does not fit its Go
// type stops no other, and it tells its owner of every failure and recovery.
package listwatch

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
)

const (
	// maxRetryAfter is the longest pause that a server can ask for.
	maxRetryAfter = 10 * time.Second
	minPause      = 50 * time.Millisecond
	// listPatience is a little above the time after which kcp ends a request itself.
	listPatience = 70 * time.Second
	// watchPatience is for a watch to open, and to end once it should.
	watchPatience = 10 * time.Second
)

var errRelist = errors.New("a new list was asked for")

// Object is what a Loop needs of the things it decodes.
type Object interface{ GetResourceVersion() string }

// An Item is an object, or what is known of one that could not be decoded.
type Item[T Object] struct {
	Object      T
	Undecodable *Undecodable
}

// A Misfit is an object that the server holds and its Go type cannot.
type Undecodable struct {
	metav1.ObjectMeta
	Err error
}

func (i Item[T]) version() string {
	if i.Undecodable != nil {
		return i.Undecodable.ResourceVersion
	}
	return i.Object.GetResourceVersion()
}

// A Sink is told, from one goroutine, what a Loop sees.
type Sink[T Object] interface {
	// Replace hands over a complete list.
	Replace([]Item[T])
	// Change hands over an object that was added, modified or deleted.
	Update(item Item[T], deleted bool)
	// Report gives the outcome of an attempt: nil once a watch is open.
	ReportHealth(error)
}

// A Collection is the URL path of some objects, and what narrows them down.
type Collection struct {
	Path                         string
	LabelSelector, FieldSelector string
}

// A Loop lists and watches until its context ends, and retries with backoff.
type Reflector[T Object] struct {
	Client *rest.RESTClient
	// Locate is asked before each list.
	Locate func(context.Context) (Collection, error)
	// New returns an empty object, and the pointer to decode its JSON into.
	New func() (obj T, target any)
	// Trim, if set, drops what need not be kept.
	Transform func(T)
	Sink      Sink[T]
	// Retry, if set, cuts a pause after a failure short.
	Retry async.Signal

	collection Collection
	version    string // to watch from; empty if a list is due
	listed     bool
	interrupt  atomic.Pointer[context.CancelCauseFunc]
	relist     atomic.Bool
}

// Relist ends the current watch, and has the next one start from a new list.
func (l *Reflector[T]) Relist() {
	l.relist.Store(true)
	if interrupt := l.interrupt.Load(); interrupt != nil {
		(*interrupt)(errRelist)
	}
}

// At returns a Locate function for a collection that does not move.
func Fixed(c Collection) func(context.Context) (Collection, error) {
	return func(context.Context) (Collection, error) { return c, nil }
}

// Into is the New function for a plain struct.
func NewStruct[S any]() (obj *S, target any) {
	obj = new(S)
	return obj, obj
}

// Run returns when ctx has ended.
func (l *Reflector[T]) Run(ctx context.Context) {
	backoff := async.NewBackoff()
	for ctx.Err() == nil {
		began := time.Now()
		lasted, err := l.attempt(ctx)
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, errRelist) {
			continue
		}
		if lasted > time.Second {
			backoff = async.NewBackoff()
		}
		// A broken connection or a busy server leaves the version good to resume from.
		var status apierrors.APIStatus
		if errors.As(err, &status) && !apierrors.IsTooManyRequests(err) {
			l.version = ""
		}
		if err != nil && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			l.Sink.ReportHealth(err)
		}
		if seconds, ok := apierrors.SuggestsClientDelay(err); ok && seconds > 0 {
			async.Sleep(ctx, min(time.Duration(seconds)*time.Second, maxRetryAfter))
			backoff = async.NewBackoff()
		}
		if err == nil && lasted > time.Second {
			continue
		}
		select {
		case <-ctx.Done():
		case <-time.After(max(backoff.Step()-time.Since(began), minPause)): // An attempt that hung has had its pause.
		case <-l.Retry:
			backoff = async.NewBackoff()
			async.Sleep(ctx, backoff.Step())
		}
	}
}

// attempt returns how long its watch was open.
func (l *Reflector[T]) attempt(ctx context.Context) (time.Duration, error) {
	watching, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	l.interrupt.Store(&interrupt)
	if l.relist.Swap(false) || l.version == "" {
		l.version = ""
		if err := l.list(ctx); err != nil {
			return 0, err
		}
	}
	// A watch that a proxy has stalled shows only by not ending on time, so they are
	// short. They are spread so that they do not all end together.
	seconds := 30 + rand.IntN(30)
	request := l.request().Param("watch", "true").Param("allowWatchBookmarks", "true").
		Param("resourceVersion", l.version).Param("timeoutSeconds", strconv.Itoa(seconds))
	body, err := openStream(watching, request, watchPatience, time.Duration(seconds)*time.Second+watchPatience)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	l.Sink.ReportHealth(nil)
	opened := time.Now()
	err = l.follow(newStream(body))
	return time.Since(opened), err
}

func (l *Reflector[T]) list(ctx context.Context) error {
	// The first list may come from the server's cache. A later one must not go back in time.
	items, version, err := l.fetch(ctx, !l.listed)
	if err != nil {
		return err
	}
	l.version, l.listed = version, true
	l.Sink.Replace(items)
	return nil
}

// Live returns the collection as it is now. It is for a Loop that does not run.
func (l *Reflector[T]) ListLive(ctx context.Context) ([]Item[T], error) {
	items, _, err := l.fetch(ctx, false)
	return items, err
}

func (l *Reflector[T]) fetch(ctx context.Context, mayBeOld bool) (items []Item[T], version string, err error) {
	if l.collection, err = l.Locate(ctx); err != nil {
		return nil, "", err
	}
	request := l.request()
	if mayBeOld {
		request.Param("resourceVersion", "0")
	}
	body, err := openStream(ctx, request, listPatience, listPatience)
	if err != nil {
		return nil, "", err
	}
	defer body.Close()
	return l.decodeList(body)
}

func (l *Reflector[T]) follow(s *stream) error {
	for {
		kind, item, err := l.decodeEvent(s)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		l.version = item.version()
		if kind != watch.Bookmark {
			l.Sink.Update(item, kind == watch.Deleted)
		}
	}
}

func (l *Reflector[T]) request() *rest.Request {
	// Retries are the loop's business: hidden in the client, they would look like health.
	request := l.Client.Get().AbsPath(l.collection.Path).MaxRetries(0)
	if l.collection.LabelSelector != "" {
		request.Param("labelSelector", l.collection.LabelSelector)
	}
	if l.collection.FieldSelector != "" {
		request.Param("fieldSelector", l.collection.FieldSelector)
	}
	return request
}
