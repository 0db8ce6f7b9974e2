package tenants

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
)

func TestParentAllowed(t *testing.T) {
	cases := map[string]struct {
		patterns, parent string
		want             bool
	}{
		"by default, the provider's parent": {parent: "root:org", want: true},
		"and everything below it":           {parent: "root:org:team:sub", want: true},
		"but not a longer name":             {parent: "root:organic"},
		"nor what is above it":              {parent: "root"},
		"nor a bare cluster ID":             {parent: "2k7clusterid"},
		"a pattern includes":                {patterns: "root:other:*", parent: "root:other:a", want: true},
		"and replaces the default":          {patterns: "root:other:*", parent: "root:org"},
		"an exclusion excludes":             {patterns: "!root:org:test", parent: "root:org:test"},
		"and keeps the rest of the default": {patterns: "!root:org:test", parent: "root:org:live", want: true},
		"but does not let in all others":    {patterns: "!root:org:test", parent: "root:other"},
		"an ID escapes no exclusion":        {patterns: "** !root:test:**", parent: "2k7clusterid"},
		"nor does a path below an ID":       {patterns: "** !root:test:**", parent: "2k7clusterid:a"},
		"unless a pattern names that ID":    {patterns: "2k7clusterid:* !root:test:**", parent: "2k7clusterid:a", want: true},
		"or everything is allowed":          {patterns: "**", parent: "2k7clusterid", want: true},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			got, err := parentAllowed(strings.Fields(tc.patterns), path("root:org:provider"), path(tc.parent))
			must(t, err)
			checkEqual(t, "allowed", tc.want, got)
		})
	}

	got, err := parentAllowed(nil, path("root"), path("root:any"))
	must(t, err)
	checkEqual(t, "allowed below a provider in root", true, got)
}

func TestTheLimitHoldsWhileTheCacheLags(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var limit perParentLimit
		cached := []v1alpha1.WorkspaceRecord{{Spec: v1alpha1.WorkspaceRecordSpec{Name: "old"}}}
		checkEqual(t, "the second workspace", true, limit.reserve("p", "a", cached, 2))
		checkEqual(t, "the same one again", true, limit.reserve("p", "a", cached, 2))
		checkEqual(t, "a third", false, limit.reserve("p", "b", cached, 2))
		checkEqual(t, "one in another parent", true, limit.reserve("other", "b", nil, 2))

		limit.release("p", "a")
		checkEqual(t, "a third after a release", true, limit.reserve("p", "b", cached, 2))

		time.Sleep(reservationTTL / 2)
		limit.release("p", "b")
		checkEqual(t, "a released name again", true, limit.reserve("p", "b", cached, 2))
		time.Sleep(reservationTTL / 2)
		synctest.Wait()
		checkEqual(t, "one more when only the released reservation is old", false, limit.reserve("p", "c", cached, 2))

		time.Sleep(reservationTTL / 2)
		synctest.Wait()
		checkEqual(t, "one more after the reservation has expired", true, limit.reserve("p", "c", cached, 2))
	})
}

func TestSetStatus(t *testing.T) {
	isNew := &v1alpha1.WorkspaceRecord{}
	provisioned := &v1alpha1.WorkspaceRecord{Status: v1alpha1.WorkspaceRecordStatus{Provisioned: true}}
	unknown := errors.New("connection refused")

	cases := map[string]struct {
		record      *v1alpha1.WorkspaceRecord
		err         error
		wantPhase   v1alpha1.Phase
		wantOutcome string
	}{
		"success":                    {provisioned, nil, v1alpha1.PhaseReady, "<nil>"},
		"kcp is at work":             {isNew, errInitializing, v1alpha1.PhaseProvisioning, "runtime.WaitingError"},
		"kcp is at work on a repair": {provisioned, errInitializing, v1alpha1.PhaseProvisioning, "runtime.WaitingError"},
		"a grant is missing":         {nil, errNotPermitted, v1alpha1.PhasePending, "runtime.WaitingError"},
		"a grant was taken back":     {provisioned, errNotPermitted, v1alpha1.PhaseFailed, "runtime.WaitingError"},
		"something can be fixed":     {nil, nameTakenError("acme"), v1alpha1.PhaseFailed, "runtime.RetryError"},
		"a name cannot be fixed": {
			nil,
			failedError(reasonInvalidName, "invalid"),
			v1alpha1.PhaseFailed,
			"runtime.StalledError",
		},
		"an error without a record": {nil, unknown, v1alpha1.PhasePending, "*errors.errorString"},
		"an error with a record":    {isNew, unknown, v1alpha1.PhaseProvisioning, "*errors.errorString"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			r := new(Controller).newReconciliation(request{Object: &v1alpha1.Tenant{}})
			r.record = tc.record
			_, outcome := r.setStatus(tc.err)
			checkEqual(t, "phase", tc.wantPhase, r.Object.Status.Phase)
			checkEqual(t, "outcome", tc.wantOutcome, fmt.Sprintf("%T", outcome))
		})
	}
}

func TestRetryWhileProvisioning(t *testing.T) {
	cases := map[string]struct {
		err           error
		atLeast, most time.Duration
	}{
		"success returns at once": {},
		"so does a failure":       {err: errNotPermitted},
		"provisioning is retried for about two seconds": {
			err:     errInitializing,
			atLeast: 2 * time.Second,
			most:    2400 * time.Millisecond,
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				err := retryWhileProvisioning(t.Context(), func() error { return tc.err })
				checkEqual(t, "reason", reasonOf(tc.err), reasonOf(err))
				if took := time.Since(start); took < tc.atLeast || took > tc.most {
					t.Errorf("it took %s", took)
				}
			})
		})
	}
}
