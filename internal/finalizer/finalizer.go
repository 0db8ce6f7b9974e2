// Package finalizer defines the default names of the finalizers that controllers put on tenants' objects.
// The runtime adds finalizers of these names, and the "release" command recognises and removes them.
package finalizer

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const domain = "finalizers.bindery.dev"

// Default returns the finalizer of a controller that has not chosen its own:
// "<export>.finalizers.bindery.dev/<controller>", or "finalizers.bindery.dev/<hash>" if that is not a valid
// name. Finalizers are stored on tenants' objects, so the results must never change.
func Default(export, controller string) string {
	// A controller of the provider workspace has no export, and so no leading dot.
	readable := strings.TrimPrefix(export+"."+domain+"/"+controller, ".")
	if len(validation.IsQualifiedName(readable)) == 0 {
		return readable
	}
	digest := sha256.Sum256([]byte(export + "/" + controller))
	return fmt.Sprintf("%s/%x", domain, digest[:16])
}

// BelongsTo reports whether finalizer is the default finalizer of one of the export's controllers.
// A hashed name does not show its export, so it counts only on an object of the export's own kinds.
// On a claimed kind, it could belong to another export.
func BelongsTo(export, finalizer string, onExportedKind bool) bool {
	if strings.HasPrefix(finalizer, export+"."+domain+"/") {
		return true
	}
	return onExportedKind && strings.HasPrefix(finalizer, domain+"/")
}
