package children

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
)

var databaseKind = cache.Kind{GroupVersionKind: schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Database"}}

func TestAKindIsMissingOnceItHasBeenUnservedForAWhile(t *testing.T) {
	notServed := fmt.Errorf("%w; install its CRD", cache.ErrNotServed)
	refused := errors.New("connection refused")
	const step = downAfter / 2

	for name, tc := range map[string]struct {
		// errs has the watch's error at each step.
		errs         []error
		cacheIsEmpty bool
		want         bool
	}{
		"it is not in discovery":            {errs: []error{notServed, notServed, notServed}, want: true},
		"its list gets a 404":               {errs: []error{cache.ErrIdleShard, cache.ErrIdleShard, cache.ErrIdleShard}, want: true},
		"the server stops afterwards":       {errs: []error{notServed, notServed, notServed, refused}, want: true},
		"the server has restarted twice":    {errs: []error{notServed, refused, notServed}},
		"the server may be restarting":      {errs: []error{notServed, notServed}},
		"the watch has worked in between":   {errs: []error{notServed, nil, notServed}},
		"the watch works again":             {errs: []error{notServed, notServed, notServed, nil}},
		"the server has not answered":       {errs: []error{refused, refused, refused}},
		"the watch has seen every deletion": {errs: []error{notServed, notServed, notServed}, cacheIsEmpty: true},
	} {
		t.Run(name, func(t *testing.T) {
			var unserved unservedSince
			var now time.Time
			for _, err := range tc.errs {
				now = now.Add(step)
				watch := kindWatch{kind: databaseKind, err: err, hasCachedChildren: func() bool { return !tc.cacheIsEmpty }}
				unserved = unserved.next([]kindWatch{watch}, now)
			}
			if got := unserved.missingAt(now).Has(databaseKind); got != tc.want {
				t.Errorf("missing is %t, want %t", got, tc.want)
			}
		})
	}
}

func TestOnlyMissingKindsAreLeftOutOfABackend(t *testing.T) {
	secrets := &cache.Informer{Kind: cache.Kind{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Secret"}}}
	databases := &cache.Informer{Kind: databaseKind}
	backend := Backend{
		Health:    &Health{missingKinds: sets.New(databaseKind)},
		informers: []*cache.Informer{databases, secrets},
	}
	if got := backend.WithoutMissingKinds().informers; !slices.Equal(got, []*cache.Informer{secrets}) {
		t.Errorf("%d informers are left, want only that of Secrets", len(got))
	}
	if !slices.Equal(backend.informers, []*cache.Informer{databases, secrets}) {
		t.Error("the original Backend has lost an informer")
	}
}
