package children

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestStoredNamesNeverChange(t *testing.T) {
	const mark = `{"installation":"prod","export":"widgets","cluster":"abc","kind":"Widget.example.com","namespace":"default","name":"w"}`
	owner := Owner{BackendTenant{"prod", "widgets", "abc"}, "Widget.example.com", "default", "w"}
	got := []string{owner.BackendNamespace(), owner.labelValue(), owner.BackendTenant.labelValue(), annotationValue(owner)}
	want := []string{"bindery-5e13bb75da2c285b1fc5a8c7ab0b2d73", "3418cf81a89a82bd000fb24a2a67cce9", "31f74aebbbd134a365ed61d39a456274", mark}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for namespace, ours := range map[string]bool{want[0]: true, "a-copy": false} {
		child := &metav1.ObjectMeta{Namespace: namespace, Annotations: map[string]string{"bindery.dev/owner": mark}}
		if read, ok := OwnerOf(child); read != owner || ok != ours {
			t.Errorf("in %s: got %v, %t", namespace, read, ok)
		}
	}
}

func TestPartsOfANameCannotRunTogether(t *testing.T) {
	if hashOf("a b", "c") == hashOf("a", "b c") || hashOf("ab", "") == hashOf("a", "b") {
		t.Error("two owners share a namespace")
	}
}
