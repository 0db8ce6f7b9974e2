package listwatch

import (
	"context"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
)

// A RestoreSink is a Sink that needs to know when its server has been restored from a backup.
type RestoreSink interface {
	// NoteRestore is called just before the first list from the restored server is completed.
	NoteRestore()
}

// IsOlder reports whether the resource version a is below b. It returns false if either is not a number.
func IsOlder(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

// LogRestore tells the operator that a resource version has gone backwards.
func LogRestore(log logr.Logger, before, after string) {
	telemetry.Warn(log, "The server has been restored from a backup: a resource version has gone backwards. "+
		"Objects that are missing now do not count as deleted", "before", before, "after", after)
}

func (r *Reflector[T]) reportRestore(ctx context.Context, listedVersion string) {
	log := logr.FromContextOrDiscard(ctx).WithValues("collection", r.collection.Path)
	LogRestore(log, r.lastSeenVersion, listedVersion)
	if sink, ok := r.Sink.(RestoreSink); ok {
		sink.NoteRestore()
	}
}

// discardVersionIfAhead makes the Reflector list again if its resource version is ahead of the server's.
// A restored kcp accepts a watch from such a version and then sends nothing, so only a list can tell.
func (r *Reflector[T]) discardVersionIfAhead(ctx context.Context) error {
	if !r.mustCheckVersion || r.resourceVersion == "" {
		return nil
	}
	// With the label selector, the server might read all objects in search of one that matches.
	anyObject := Collection{Path: r.collection.Path, FieldSelector: r.collection.FieldSelector, MetadataOnly: true}
	body, err := openStream(ctx, anyObject.newRequest(r.Client, asMetadataList).Param("limit", "1"), listTimeout, listTimeout)
	if err != nil {
		return err
	}
	defer body.Close()
	listMeta, err := decodePage(newStream(body, false), func() error { return nil })
	if err != nil {
		return err
	}

	r.mustCheckVersion = false
	if IsOlder(listMeta.ResourceVersion, r.resourceVersion) {
		r.resourceVersion = ""
	}
	return nil
}
