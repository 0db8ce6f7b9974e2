package status

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

func TestWhatATenantSeesOfAnError(t *testing.T) {
	secret := errors.New("the password is hunter2")
	waiting := &Error{Class: Waiting, Reason: "Starting", Message: "It starts."}
	stalled := &Error{Class: Stalled, Reason: "Invalid", Message: "It is invalid."}
	generic := Outcome{Reason: "ReconcileFailed", Message: genericFailurePrefix + "ref."}
	for reason, c := range map[string]struct {
		err  error
		want Outcome
	}{
		"a plain error shows only a reference": {err: secret, want: generic},
		"a terminal error stalls": {
			err:  reconcile.TerminalError(secret),
			want: Outcome{Reason: generic.Reason, Message: generic.Message, Stalled: true},
		},
		"a wrapped classification counts": {
			err:  fmt.Errorf("while %w", waiting),
			want: Outcome{Reason: "Starting", Message: "It starts."},
		},
		"a cause is replaced by the reference": {
			err:  &Error{Class: Retry, Reason: "CloudDown", Message: "The cloud is down.", Cause: secret},
			want: Outcome{Reason: "CloudDown", Message: "The cloud is down. (reference ref)"},
		},
		"a joined plain error is not hidden": {err: errors.Join(waiting, secret), want: generic},
		"of two classifications, the one that retries sooner wins": {
			err:  errors.Join(stalled, waiting),
			want: Outcome{Reason: "Starting", Message: "It starts."},
		},
		"a reason that the server would refuse is replaced": {
			err:  &Error{Class: Waiting, Reason: "two words", Message: "Wait."},
			want: Outcome{Reason: "Waiting", Message: "Wait."},
		},
		"a long message is cut": {
			err:  &Error{Class: Stalled, Reason: "Long", Message: strings.Repeat("x", 2000)},
			want: Outcome{Reason: "Long", Message: strings.Repeat("x", maxMessageLength), Stalled: true},
		},
		"a missing claim says what to do": {
			err: tenant.ClaimError{Resource: corev1.Resource("secrets")},
			want: Outcome{
				Reason:  ClaimNotAccepted,
				Message: "The provider needs access to secrets. Accept that permission claim in the APIBinding.",
			},
		},
	} {
		c.want.Status = metav1.ConditionFalse
		if diff := cmp.Diff(c.want, Failed(Classify(c.err), "ref")); diff != "" {
			t.Errorf("%s: %s", reason, diff)
		}
	}
}
