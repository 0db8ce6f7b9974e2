package status

import (
	"regexp"
	"testing"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type common struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

type nested struct {
	metav1.PartialObjectMetadata `json:",inline"`
	State                        *nestedStatus `json:"status,omitempty"`
}

type nestedStatus struct {
	common   `json:",inline"`
	Seen     *int64 `json:"observedGeneration,omitempty"`
	Replicas int    `json:"replicas"`
}

var (
	custom    = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Thing"}
	succeeded = Outcome{Status: metav1.ConditionTrue, Reason: "Reconciled"}
	times     = regexp.MustCompile(`"lastTransitionTime":"[^"]+",`)
)

func patchText(t *testing.T, accessor Accessor, before, after client.Object) string {
	t.Helper()
	patch, err := accessor.Patch(before, after)
	if err != nil {
		t.Fatal(err)
	}
	if patch == nil {
		return ""
	}
	data, err := patch.Data(after)
	if err != nil {
		t.Fatal(err)
	}
	return times.ReplaceAllString(string(data), "")
}

func TestSetReadyWorksOnEveryStatusType(t *testing.T) {
	for name, c := range map[string]struct {
		blank func() client.Object
		want  string
	}{
		"pointers and inlined structs, with a required zero": {
			func() client.Object { return &nested{} },
			`{"conditions":[{"message":"","observedGeneration":3,"reason":"Reconciled","status":"True","type":"Ready"}],` +
				`"observedGeneration":3,"replicas":0}`,
		},
		"kcp's condition type": {
			func() client.Object { return &apisv1alpha1.APIExport{} },
			`{"conditions":[{"reason":"Reconciled","status":"True","type":"Ready"}]}`,
		},
		"unstructured": {
			func() client.Object { return &unstructured.Unstructured{} },
			`{"conditions":[{"message":"","observedGeneration":3,"reason":"Reconciled","status":"True","type":"Ready"}],"observedGeneration":3}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			updater := &ReadyUpdater{Accessor: AccessorFor(c.blank(), custom)}
			reconcile := func(stored client.Object) client.Object {
				obj := c.blank()
				obj.SetGeneration(3)
				obj.SetResourceVersion("7")
				if stored != nil {
					if err := updater.SetReady(stored, obj, succeeded); err != nil {
						t.Fatal(err)
					}
				}
				return obj
			}
			stored := reconcile(nil)
			first := reconcile(stored)
			want := `{"metadata":{"resourceVersion":"7"},"status":` + c.want + `}`
			if got := patchText(t, updater.Accessor, stored, first); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
			// The second reconcile, too, starts its status from nothing.
			if again := patchText(t, updater.Accessor, first, reconcile(first)); again != "" {
				t.Errorf("a second reconcile writes %s", again)
			}
		})
	}
}

func TestReconcilersReadyKeepsItsPlaceAndTime(t *testing.T) {
	own := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: "Waiting", LastTransitionTime: metav1.Unix(1, 0)}
	other := metav1.Condition{Type: "Other"}
	with := func(conditions ...metav1.Condition) *nested {
		return &nested{State: &nestedStatus{common: common{conditions}, Seen: new(int64)}}
	}
	updater, stored, obj := &ReadyUpdater{Accessor: AccessorFor(&nested{}, custom)}, with(own, other), with(own, other)
	updater.ClearPreviousReady(obj)
	own.LastTransitionTime = metav1.Now()
	obj.State.Conditions = append(obj.State.Conditions, own)
	if err := updater.SetReady(stored, obj, succeeded); err != nil {
		t.Fatal(err)
	}
	if patch := patchText(t, updater.Accessor, stored, obj); patch != "" {
		t.Errorf("setting the same Ready again writes %s", patch)
	}
}

func TestKubernetesKindsKeepTheirOwnConditions(t *testing.T) {
	if AccessorFor(&appsv1.Deployment{}, appsv1.SchemeGroupVersion.WithKind("Deployment")).CanManageReady() {
		t.Error("Ready would be set on Deployments")
	}
}

func TestReconcilersReadyWins(t *testing.T) {
	for name, c := range map[string]struct {
		ready     metav1.Condition
		rewritten bool
	}{
		"with the reason of a success":   {ready: metav1.Condition{Status: metav1.ConditionTrue, Reason: "Reconciled", Message: "All good."}},
		"with the reason of a failure":   {ready: metav1.Condition{Status: metav1.ConditionFalse, Reason: "ReconcileFailed"}},
		"when it also writes its object": {ready: metav1.Condition{Status: metav1.ConditionFalse, Reason: "Waiting"}, rewritten: true},
	} {
		t.Run(name, func(t *testing.T) {
			c.ready.Type, c.ready.LastTransitionTime = "Ready", metav1.Unix(1, 0)
			with := func() *nested {
				return &nested{State: &nestedStatus{common: common{[]metav1.Condition{c.ready}}, Seen: new(int64)}}
			}
			updater, obj := &ReadyUpdater{Accessor: AccessorFor(&nested{}, custom)}, with()
			if c.rewritten {
				obj.ResourceVersion = "8"
			}
			if err := updater.SetReady(with(), obj, Reconciled); err != nil {
				t.Fatal(err)
			}
			if patch := patchText(t, updater.Accessor, with(), obj); patch != "" {
				t.Errorf("it is replaced by %s", patch)
			}
		})
	}
}
