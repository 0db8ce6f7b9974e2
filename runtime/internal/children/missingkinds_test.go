package children

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
)

func TestAKindIsMissingOnceItHasBeenUnservedForAWhile(t *testing.T) {
	kind := cache.Kind{GroupVersionKind: schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Database"}}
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
		"another error comes between":       {errs: []error{notServed, refused, refused}, want: true},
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
				watch := kindWatch{kind: kind, err: err, hasCachedChildren: func() bool { return !tc.cacheIsEmpty }}
				unserved = unserved.next([]kindWatch{watch}, now)
			}
			if got := unserved.missingAt(now).Has(kind); got != tc.want {
				t.Errorf("missing is %t, want %t", got, tc.want)
			}
		})
	}
}
