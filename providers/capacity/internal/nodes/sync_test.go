package nodes

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger/ledgertest"
)

// objects are the inputs of a sync. They start as a purchased instance whose Node has just joined the cluster.
type objects struct {
	instance    *v1alpha1.Instance
	transaction *v1alpha1.Transaction
	cluster     *v1alpha1.TenantCluster
	node        *corev1.Node
}

// A step changes the inputs.
type step func(*objects)

func adopted(o *objects) {
	o.instance.Status.Node = new(nodeReference(o.instance, o.cluster.Name))
	o.node = desiredNode(o.node, o.instance, *o.instance.Status.Node)
}

func released(o *objects) {
	o.instance.Status.ReleasedAt = new(metav1.NewMicroTime(time.Now().Add(-2 * time.Minute)))
}

func terminating(o *objects) {
	o.node.DeletionTimestamp = new(metav1.Now())
	o.node.Finalizers = []string{"example.com/wait"}
}

func draining(o *objects)        { o.instance.Spec.Draining = true }
func inService(o *objects)       { o.instance.Spec.Draining = false }
func recordLost(o *objects)      { o.instance.Status.Node = nil }
func onlyHeld(o *objects)        { o.transaction.Status.Phase = v1alpha1.PhaseHeld }
func noRoom(o *objects)          { o.cluster.Spec.MaxNodes = new(int32(0)) }
func clusterReplaced(o *objects) { o.cluster.Name = "successor" }
func untainted(o *objects)       { o.node.Spec.Taints = nil }
func foreign(o *objects)         { o.node.Spec.ProviderID = "other://1" }
func cordonedByHand(o *objects)  { o.node.Spec.Unschedulable = true }
func nodeGone(o *objects)        { o.node.Name = "another" }

// An outcome is the state after a sync.
type outcome struct {
	// RecordedIn is the TenantCluster in the instance's status.node.
	RecordedIn string
	// Node is "initialized", "cordoned", "gone", or empty for a Node without the instance's provider ID.
	Node      string
	OverLimit int
	StuckNode string
}

func TestSync(t *testing.T) {
	initialized := outcome{RecordedIn: "acme", Node: "initialized"}
	cordoned := outcome{RecordedIn: "acme", Node: "cordoned"}
	cases := map[string]struct {
		steps []step
		want  outcome
	}{
		"a purchased instance's Node is adopted": {want: initialized},
		"a hold gets no Node":                    {steps: []step{onlyHeld}},
		"a Node without the taint is left alone": {steps: []step{untainted}},
		"another provider's Node is left alone":  {steps: []step{foreign}},
		"maxNodes is respected":                  {steps: []step{noRoom}, want: outcome{OverLimit: 1}},
		"a lost record is restored":              {steps: []step{adopted, recordLost}, want: initialized},
		"draining cordons":                       {steps: []step{adopted, draining}, want: cordoned},
		"the end of draining uncordons":          {steps: []step{draining, adopted, inService}, want: initialized},
		"somebody else's cordon stays": {
			steps: []step{cordonedByHand, draining, adopted, inService},
			want:  cordoned,
		},
		"a release deletes the Node first": {
			steps: []step{adopted, released},
			want:  outcome{RecordedIn: "acme", Node: "gone"},
		},
		"and clears the record afterwards": {
			steps: []step{adopted, released, nodeGone},
			want:  outcome{Node: "gone"},
		},
		"a foreign Node of that name is not deleted": {steps: []step{adopted, released, foreign}},
		"a deletion that does not end is reported": {
			steps: []step{adopted, released, terminating},
			want:  outcome{RecordedIn: "acme", Node: "initialized", StuckNode: "m-1"},
		},
		"a new TenantCluster takes the Node over": {
			steps: []step{adopted, clusterReplaced},
			want:  outcome{RecordedIn: "successor", Node: "initialized"},
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			o := newObjects()
			for _, apply := range tc.steps {
				apply(o)
			}
			checkEqual(t, "outcome", tc.want, runSync(t, o))
		})
	}
}

func newObjects() *objects {
	o := &objects{
		instance:    ledgertest.Instance("m-1"),
		transaction: ledgertest.Transaction("1", 1),
		cluster: &v1alpha1.TenantCluster{
			ObjectMeta: metav1.ObjectMeta{Name: "acme"},
			Spec:       v1alpha1.TenantClusterSpec{Workspace: "root:acme", MaxNodes: new(int32(1))},
		},
		node: &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "m-1"},
			Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: uninitializedTaint}}},
		},
	}
	ledgertest.Commit(o.transaction, v1alpha1.PhasePurchased, o.instance)
	return o
}

func runSync(t *testing.T, o *objects) outcome {
	t.Helper()
	l, _ := ledgertest.New(o.instance, o.transaction, o.cluster)
	cluster := ledgertest.NewClient(o.node)
	s := &nodeSync{ledger: l, cluster: o.cluster, client: cluster, nodes: map[string]*corev1.Node{o.node.Name: o.node}}
	must(t, s.run(t.Context(), instancesOf(l, o.cluster)))

	got := outcome{OverLimit: s.overLimit, StuckNode: s.stuckNode}
	if ref := l.Instances.Get("m-1").Status.Node; ref != nil {
		got.RecordedIn = ref.Cluster
	}
	node := &corev1.Node{}
	err := cluster.Get(t.Context(), client.ObjectKey{Name: "m-1"}, node)
	must(t, client.IgnoreNotFound(err))
	switch {
	case err != nil:
		got.Node = "gone"
	case node.Spec.Unschedulable:
		got.Node = "cordoned"
	case node.Spec.ProviderID == "bindery://m-1" && len(node.Spec.Taints) == 0:
		got.Node = "initialized"
	}
	return got
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkEqual(t *testing.T, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
