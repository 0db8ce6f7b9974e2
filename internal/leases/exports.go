package leases

import (
	"encoding/json"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Every program's Lease has the same default name. So that a standby can tell another program's leader from its own,
// the holder writes into the Lease which exports it serves.

const (
	// exportsAnnotation is stored, so it must never change.
	exportsAnnotation = "bindery.dev/exports"
	// maxAnnotationSize keeps the renewals small. A holder with more exports says nothing.
	maxAnnotationSize = 32 << 10
)

type holderExports struct {
	// Holder is repeated here, because a release that does not know the annotation leaves its predecessor's in place.
	Holder  string   `json:"holder"`
	Exports []string `json:"exports"`
}

// SetExports records which exports the Lease's holder serves.
func SetExports(lease *coordinationv1.Lease, exports []string) {
	text, _ := json.Marshal(holderExports{Holder: ptr.Deref(lease.Spec.HolderIdentity, ""), Exports: exports}) // Strings always encode.
	delete(lease.Annotations, exportsAnnotation)
	if len(text) <= maxAnnotationSize {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, exportsAnnotation, string(text))
	}
}

// NotServed returns those of the exports that the Lease's holder does not serve. It returns none if the Lease has no
// live holder, or if that has not said what it serves.
func NotServed(lease *coordinationv1.Lease, exports []string) []string {
	var recorded holderExports
	err := json.Unmarshal([]byte(lease.Annotations[exportsAnnotation]), &recorded)
	if err != nil || !Live(lease) || recorded.Holder != *lease.Spec.HolderIdentity {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(exports), func(export string) bool { return slices.Contains(recorded.Exports, export) })
}
