package nodes

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
)

func TestAKubeconfigMustBeSelfContained(t *testing.T) {
	cases := map[string]struct{ user, want string }{
		"an embedded token":                   {"token: s3cret", "<nil>"},
		"a token file":                        {"tokenFile: /some/file", "names a file or a program"},
		"a credential plugin":                 {"exec: {command: something}", "names a file or a program"},
		"a syntax error, which is not quoted": {"token: [s3cret]", "is not a kubeconfig"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			_, err := restConfig(fmt.Appendf(nil, `
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: u, user: {%s}}]`, tc.user))
			if got := fmt.Sprint(err); !strings.Contains(got, tc.want) || strings.Contains(got, "s3cret") {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}

func TestWhichEventsCallForASync(t *testing.T) {
	named := func(name string) *corev1.Node { return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}} }
	list := nodeList{names: sets.New("listed", "expected"), nodes: map[string]*corev1.Node{"listed": named("listed")}}
	heartbeat, cordoned := named("listed"), named("listed")
	heartbeat.Status.Phase = corev1.NodeRunning
	cordoned.Spec.Unschedulable = true

	cases := map[string]struct {
		event watch.Event
		want  bool
	}{
		"a change of the status": {event: watch.Event{Type: watch.Modified, Object: heartbeat}},
		"somebody else's Node":   {event: watch.Event{Type: watch.Added, Object: named("other")}},
		"a change of the spec":   {event: watch.Event{Type: watch.Modified, Object: cordoned}, want: true},
		"an expected Node joins": {event: watch.Event{Type: watch.Added, Object: named("expected")}, want: true},
		"a deletion":             {event: watch.Event{Type: watch.Deleted, Object: named("listed")}, want: true},
		"an error":               {event: watch.Event{Type: watch.Error, Object: &metav1.Status{}}, want: true},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) { checkEqual(t, "outdated", tc.want, list.isOutdatedBy(tc.event)) })
	}
}
