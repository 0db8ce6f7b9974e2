package controller

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

func atVersion(resourceVersion string) client.Object {
	return &fakekcp.Widget{ObjectMeta: metav1.ObjectMeta{UID: "1", ResourceVersion: resourceVersion}}
}

func TestLatestPrefersAnOwnWriteUntilTheCacheHasIt(t *testing.T) {
	recreated := atVersion("4")
	recreated.SetUID("2")
	for reason, c := range map[string]struct {
		cached    client.Object
		finalized bool
		wantWrite bool
	}{
		"the cache is behind":                             {cached: atVersion("4"), wantWrite: true},
		"the cache has caught up":                         {cached: atVersion("5")},
		"versions are numbers, not text":                  {cached: atVersion("10")},
		"removing the last finalizer keeps the version":   {cached: atVersion("5"), finalized: true, wantWrite: true},
		"the object is gone":                              {},
		"the cached object is another one with that name": {cached: recreated},
	} {
		var writes writeCache
		answer := atVersion("5")
		writes.record(request{}, answer, c.finalized)
		if gotWrite := writes.latest(request{}, c.cached) == answer; gotWrite != c.wantWrite {
			t.Errorf("%s: returned the write: %t", reason, gotWrite)
		}
		if isKept := len(writes.entries.tenants) > 0; isKept != c.wantWrite {
			t.Errorf("%s: the entry is kept: %t", reason, isKept)
		}
	}
}

func TestOnlyTheEventOfTheOwnWriteIsSuppressed(t *testing.T) {
	for reason, c := range map[string]struct {
		answered bool
		from, to string
		want     bool
	}{
		"the event comes after the answer":       {answered: true, from: "4", to: "5", want: true},
		"the event comes before the answer":      {from: "4", to: "5", want: true},
		"a new list has merged in a later write": {answered: true, from: "4", to: "6"},
		"the event is an earlier one":            {answered: true, from: "3", to: "4"},
	} {
		var writes writeCache
		writes.suppressNextEvent(request{}, "4")
		if c.answered {
			writes.record(request{}, atVersion("5"), false)
		}
		if got := writes.observe(request{}, cache.Event{Old: atVersion(c.from), New: atVersion(c.to)}); got != c.want {
			t.Errorf("%s: suppressed: %t", reason, got)
		}
	}
}
