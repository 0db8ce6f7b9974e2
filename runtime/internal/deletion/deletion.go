// Package deletion sends every delete request that Bindery makes, so that each has a stated reason, a line in
// the log and a count in a metric. The linter refuses a call of client.Delete anywhere else.
//
// The packages above it call Delete directly, and providers call it through runtime.Delete.
package deletion

import (
	"context"
	"errors"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/internal/apierror"
)

var deletionsTotal = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "bindery_deletions_total",
	Help: "Objects that Bindery has deleted, by their kind and by the reason.",
}, []string{"kind", "reason"})

// Evidence says why an object may be deleted.
type Evidence struct {
	// Reason is one CamelCase word, which labels the metric.
	Reason string
	// Message says what was observed.
	Message string
}

// Delete deletes obj, which was read from the server or a cache, unless it is being deleted already. A precondition
// on the UID protects an object that has been created under the same name since.
func Delete(ctx context.Context, c client.Client, obj client.Object, evidence Evidence, opts ...client.DeleteOption) error {
	if evidence.Reason == "" || evidence.Message == "" {
		return errors.New("a deletion needs Evidence with a Reason and a Message")
	}
	if obj.GetDeletionTimestamp() != nil {
		return nil
	}
	gvk, err := c.GroupVersionKindFor(obj)
	if err != nil {
		return err
	}

	options := &client.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	options.ApplyOptions(opts)
	preconditions := metav1.Preconditions{UID: new(obj.GetUID())}
	if options.Preconditions != nil {
		preconditions.ResourceVersion = options.Preconditions.ResourceVersion
	}
	options.Preconditions = &preconditions

	err = c.Delete(ctx, obj, options) //nolint:forbidigo // This is the one place that deletes.
	if apierror.IsObjectNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}

	kind := gvk.GroupKind().String()
	deletionsTotal.WithLabelValues(kind, evidence.Reason).Inc()
	logr.FromContextOrDiscard(ctx).Info("Deleted an object",
		"deletedKind", kind, "deleted", client.ObjectKeyFromObject(obj).String(), "uid", string(obj.GetUID()),
		"reason", evidence.Reason, "evidence", evidence.Message)
	return nil
}

// IfUnchanged is an option for Delete. The deletion then fails with a conflict if obj has changed since it was read.
func IfUnchanged(obj client.Object) client.DeleteOption {
	return client.Preconditions{ResourceVersion: new(obj.GetResourceVersion())}
}
