package listwatch

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
)

// Lists are read in pages, because kcp builds each answer in memory and cuts it off after 60 s. kcp ignores the limit
// of a list with resourceVersion=0, so every list is a consistent read. Its pages come from one snapshot.
const (
	// A page has at most defaultPageSize objects, and fewer if objects are so large that it would exceed pageBytes.
	defaultPageSize = 500
	pageBytes       = 8 << 20
	// pageSizeFactor is how fast pages grow, and how much they shrink after one has been cut off.
	pageSizeFactor = 4
	// pageAttempts is how often one page is asked for before the list fails.
	pageAttempts   = 4
	pageRetryDelay = 200 * time.Millisecond
	// listBufferSize saves the system calls and locks of many small reads.
	listBufferSize = 32 << 10
)

// A pager reads one list.
type pager[T Object] struct {
	reflector *Reflector[T]
	add       func(Item[T])
	buffer    *bufio.Reader
	// token asks for the next page. It is empty for the first.
	token string
	// alreadyAdded counts the objects after token that have been added already, from a page that was cut off.
	alreadyAdded int
}

// list passes each object of the collection to add, once, and returns the resource version of the list.
func (r *Reflector[T]) list(ctx context.Context, add func(Item[T])) (resourceVersion string, err error) {
	r.collection, err = r.Locate(ctx)
	if err != nil {
		return "", err
	}
	p := pager[T]{reflector: r, add: add, buffer: bufio.NewReaderSize(nil, listBufferSize)}
	for {
		listMeta, err := p.readPageWithRetries(ctx)
		if err != nil {
			return "", err
		}
		// A watch from the first page's version misses nothing, whatever the later pages say.
		resourceVersion = cmp.Or(resourceVersion, listMeta.ResourceVersion)
		if listMeta.Continue == "" {
			return resourceVersion, nil
		}
		p.token = listMeta.Continue
	}
}

func (p *pager[T]) readPageWithRetries(ctx context.Context) (metav1.ListMeta, error) {
	for attempt := 1; ; attempt++ {
		listMeta, err := p.readPage(ctx)
		// Without a token there is no snapshot to go on with, so the list starts again.
		canResume := p.token != "" && attempt < pageAttempts && isTransient(err)
		if err == nil || !canResume || !async.Sleep(ctx, time.Duration(attempt)*pageRetryDelay) {
			return listMeta, err
		}
	}
}

// isTransient reports whether the same request may succeed a moment later. An expired token, for one, stays expired.
func isTransient(err error) bool {
	refusal, isRefusal := errors.AsType[*apierrors.StatusError](err)
	return !isRefusal || apierrors.IsTooManyRequests(err) || refusal.ErrStatus.Code >= http.StatusInternalServerError
}

func (p *pager[T]) readPage(ctx context.Context) (metav1.ListMeta, error) {
	r := p.reflector
	r.pageSize = cmp.Or(r.pageSize, r.maxPageSize())
	request := r.collection.newRequest(r.Client, asMetadataList).Param("limit", strconv.Itoa(r.pageSize))
	if p.token != "" {
		request.Param("continue", p.token)
	}
	body, err := openStream(ctx, request, listTimeout, listTimeout)
	if isTimeout(err) {
		r.shrinkPages()
	}
	if err != nil {
		return metav1.ListMeta{}, err
	}
	defer body.Close()

	p.buffer.Reset(body)
	s := newStream(p.buffer, r.KeepManagedFields)
	count := 0
	listMeta, err := decodePage(s, func() error {
		count++
		if count <= p.alreadyAdded {
			return nil
		}
		if err := p.addIfWanted(s); err != nil {
			return err
		}
		p.alreadyAdded = count
		return nil
	})
	if err != nil {
		r.shrinkPages()
		return metav1.ListMeta{}, err
	}
	p.alreadyAdded -= count
	r.fitPages(count, s.InputOffset())
	return listMeta, nil
}

func (p *pager[T]) addIfWanted(s *stream) error {
	if _, skipped := p.reflector.isSkipped(s); skipped {
		return nil
	}
	item, err := p.reflector.decodeItem(s)
	if err == nil {
		p.add(item)
	}
	return err
}

func isTimeout(err error) bool {
	_, isIdle := errors.AsType[idleTimeoutError](err)
	return isIdle || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err)
}

func (r *Reflector[T]) maxPageSize() int { return cmp.Or(r.collection.MaxPageSize, defaultPageSize) }

func (r *Reflector[T]) shrinkPages() { r.pageSize = max(1, r.pageSize/pageSizeFactor) }

// fitPages sets the size of the next page from the objects and bytes in the last.
func (r *Reflector[T]) fitPages(objects int, bytes int64) {
	fitting := int(int64(max(1, objects)) * pageBytes / bytes)
	r.pageSize = max(1, min(fitting, r.pageSize*pageSizeFactor, r.maxPageSize()))
}
