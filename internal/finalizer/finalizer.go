// Package finalizer names Bindery's finalizers.
package finalizer

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const domain = "finalizers.bindery.dev"

// Default is stored on tenants' objects, so its results must never change.
func Default(export, controller string) string {
	if readable := strings.TrimPrefix(export+"."+domain+"/"+controller, "."); len(validation.IsQualifiedName(readable)) == 0 {
		return readable
	}
	digest := sha256.Sum256([]byte(export + "/" + controller))
	return fmt.Sprintf("%s/%x", domain, digest[:16])
}

// Of reports whether a finalizer is a default one of an export's controllers. One that is a
// digest does not say whose it is, and so counts only on the export's own kinds.
func Of(export, finalizer string, ownKind bool) bool {
	return strings.HasPrefix(finalizer, export+"."+domain+"/") || ownKind && strings.HasPrefix(finalizer, domain+"/")
}
