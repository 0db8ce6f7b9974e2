package migration

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/client-go/util/retry"

	"github.com/bindery-kcp/bindery/internal/survey"
)

// workers is the number of objects that are rewritten at once.
const workers = 8

// A backlog is the objects of one tenant that have yet to be rewritten. Only one worker has it at a time.
type backlog struct {
	objects   []survey.Object
	rewritten int
	firstErr  error
}

// rewriteFairly rewrites objects. The tenants take turns, one object at a time, so that a large or slow tenant
// occupies only one worker.
func rewriteFairly(ctx context.Context, objects []survey.Object) Result {
	backlogs := backlogsOf(objects)
	turns := make(chan *backlog, len(backlogs))
	for _, b := range backlogs {
		turns <- b
	}

	var running sync.WaitGroup
	for range workers {
		running.Go(func() { takeTurns(ctx, turns) })
	}
	running.Wait()

	result := Result{Pending: len(objects)}
	for _, b := range backlogs {
		result.Rewritten += b.rewritten
		if b.firstErr != nil {
			result.Failures = append(result.Failures, b.firstErr)
		}
	}
	return result
}

func backlogsOf(objects []survey.Object) []*backlog {
	var backlogs []*backlog
	byTenant := map[*survey.Tenant]*backlog{}
	for _, obj := range objects {
		b := byTenant[obj.Tenant]
		if b == nil {
			b = &backlog{}
			byTenant[obj.Tenant] = b
			backlogs = append(backlogs, b)
		}
		b.objects = append(b.objects, obj)
	}
	return backlogs
}

// takeTurns returns when no tenant is waiting for its turn. Each unfinished one then has a worker of its own.
func takeTurns(ctx context.Context, turns chan *backlog) {
	for ctx.Err() == nil {
		select {
		case b := <-turns:
			b.rewriteNext(ctx)
			if len(b.objects) > 0 {
				turns <- b
			}
		default:
			return
		}
	}
}

func (b *backlog) rewriteNext(ctx context.Context) {
	obj := b.objects[0]
	b.objects = b.objects[1:]

	// An empty patch changes nothing in the object, but kcp stores it again if its version is not the storage version.
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return obj.MergePatch(ctx, []byte("{}")) })
	err = obj.IgnoreGone(ctx, err)
	if err == nil {
		b.rewritten++
	} else if b.firstErr == nil && ctx.Err() == nil {
		b.firstErr = fmt.Errorf("%s: %w", obj, err)
	}
}
