package runtime

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/runtime/internal/deletion"
)

// Evidence says why an object may be deleted. Both fields are required, and both are logged.
type Evidence struct {
	// Reason is one CamelCase word from a fixed set. It labels the metric bindery_deletions_total.
	Reason string
	// Message says what was observed, such as "its owner is being deleted".
	Message string
}

// Delete deletes an object that the caller has read, through any client. It logs the deletion with its evidence,
// and counts it. Bindery deletes everything this way, so that an operator can find out why something is gone.
//
// Delete does not touch another object that has been created under the same name. It returns nil if obj is
// already gone or being deleted. To delete only an unchanged object, pass client.Preconditions with a ResourceVersion.
func Delete(ctx context.Context, c client.Client, obj client.Object, evidence Evidence, opts ...client.DeleteOption) error {
	return deletion.Delete(ctx, c, obj, deletion.Evidence(evidence), opts...)
}

// IsObjectNotFound reports whether err says that one object does not exist. Use it in place of apierrors.IsNotFound
// with a client that you have built yourself: while kcp starts, it answers 404 for whole kinds. The clients that
// the runtime gives you check that themselves.
func IsObjectNotFound(err error) bool { return apierror.IsObjectNotFound(err) }
