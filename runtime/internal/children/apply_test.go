package children

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func inFakeWorkspace(objects ...client.Object) Destination {
	c := fake.NewClientBuilder().WithObjects(objects...).Build()
	return new(ApplySet).InWorkspace(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "owner", UID: "1"}}, c, c)
}

func secret(value string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}, StringData: map[string]string{"key": value}}
}

// A record of another form would make an upgrade write every child, and remove no field.
func TestRecordNeverChangesAndIsTheSameForEverySecretValue(t *testing.T) {
	const want = `9daafc1336d809bc {"f:apiVersion":{},"f:data":{"f:key":{}},"f:kind":{},"f:metadata":{"f:name":{},"f:namespace":{}}}`
	at := inFakeWorkspace()
	for _, value := range []string{"hunter2", "hunter3"} {
		s := secret(value)
		if err := (&ApplySet{Controller: "c"}).Apply(t.Context(), at, s); err != nil || string(s.Data["key"]) != value {
			t.Fatalf("stored %q, %v", s.Data, err)
		}
		if diff := cmp.Diff(map[string]string{"fields.bindery.dev/c": want}, s.Annotations); diff != "" {
			t.Error(diff)
		}
	}
}

func TestGeneratedValueReplacesNoneThatTheReconcilerMissed(t *testing.T) {
	at, set := inFakeWorkspace(), &ApplySet{Controller: "c"}
	tracking := set.TrackReads(at.client, at.client)
	if err := tracking.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "s"}, &corev1.Secret{}); !apierrors.IsNotFound(err) {
		t.Fatal(err)
	}
	if err := (&ApplySet{Controller: "c"}).Apply(t.Context(), at, secret("first")); err != nil {
		t.Fatal(err)
	}
	if err := set.Apply(t.Context(), at, secret("second")); !apierrors.IsConflict(err) {
		t.Errorf("got %v, want a conflict", err)
	}
}

func TestDamagedRecordRemovesNothing(t *testing.T) {
	at := inFakeWorkspace()
	apply := func(data map[string]string) *corev1.ConfigMap {
		c := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "c"}, Data: data}
		if err := (&ApplySet{Controller: "c"}).Apply(t.Context(), at, c); err != nil {
			t.Fatal(err)
		}
		return c
	}
	stored := apply(map[string]string{"a": "1", "b": "2"})
	stored.Annotations[RecordKey("c")] = "x {{{"
	if err := at.client.Update(t.Context(), stored); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(map[string]string{"a": "3", "b": "2"}, apply(map[string]string{"a": "3"}).Data); diff != "" {
		t.Error(diff)
	}
}

func TestChildrenThatCannotBeOwnedAreRefused(t *testing.T) {
	for want, child := range map[string]client.Object{
		"with a name":           &corev1.Secret{ObjectMeta: metav1.ObjectMeta{GenerateName: "s-"}},
		`cannot own one in "x"`: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "x", Name: "s"}},
		"is left alone":         &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "theirs"}},
	} {
		at := inFakeWorkspace(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "theirs"}})
		if err := (&ApplySet{Controller: "c"}).Apply(t.Context(), at, child); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
