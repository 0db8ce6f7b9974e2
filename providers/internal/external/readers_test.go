package external

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bindery-kcp/bindery/runtime"
)

func TestOnlyTheReadersOfAnObjectAreReconciled(t *testing.T) {
	var r Readers
	here, there := location{namespace: "here"}, location{namespace: "there"}
	shop := runtime.Request[*unstructured.Unstructured]{Object: &unstructured.Unstructured{}}
	shop.Object.SetName("shop")
	count := func(where location, name string) int { return len(r.readersOf(where, &metav1.ObjectMeta{Name: name})) }

	r.add(targetOf(shop), here, "input", Query{Name: "login"})
	if count(here, "login") != 1 || count(here, "other") != 0 || count(there, "login") != 0 {
		t.Error("only a change of the object that was read concerns its reader")
	}
	r.add(targetOf(shop), there, "input", Query{Name: "login"})
	if count(here, "login") != 0 {
		t.Error("the earlier query is still there")
	}
	if err := r.Forget(t.Context(), shop); err != nil || len(r.queries)+len(r.locations) != 0 {
		t.Errorf("%v, and %v is left", err, r.queries)
	}
}
