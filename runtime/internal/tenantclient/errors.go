package tenantclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// This file finds out whose fault a failed request is: the tenant's, the provider's or the server's.

// webhookName matches the start of an API server's message about a webhook, up to the webhook's own words.
var webhookName = regexp.MustCompile(`(admission|failed calling) webhook "[^"]*"( denied the request)?`)

// noteRefusal records in the reconcile's trace that the tenant's own admission control has refused a write.
func (c liveClient) noteRefusal(ctx context.Context, mapping *meta.RESTMapping, err error) {
	e := c.tenant.Endpoint
	reason := apierror.RefusalOf(err)
	if reason == "" || !e.IsVirtualWorkspace() {
		return
	}
	// For the kinds of an export, kcp calls the webhooks in that export's workspace, and not the tenant's.
	isAdmission := reason == apierror.AdmissionDenied || reason == apierror.WebhookFailed
	if isAdmission && e.Informers.IsOfAnExport(mapping.Resource.GroupResource()) {
		return
	}

	kind := mapping.GroupVersionKind.Kind
	cause := err.Error()
	if isAdmission && kind == "Secret" {
		cause = webhookName.FindString(cause) // The rest may quote the Secret.
	}
	message := fmt.Sprintf("This workspace refuses the provider's write of a %s: %s", kind, cmp.Or(cause, "a policy denied the request"))
	transport.NoteRefusal(ctx, transport.Refusal{Err: err, Reason: reason, Message: message})
}

// explainMissingKind rewords a failure to find a kind in discovery. The result is never NotFound, which the caller
// would take for a missing object.
func explainMissingKind(ctx context.Context, t *tenant.Tenant, kind cache.Kind, err error) error {
	if apierrors.IsNotFound(err) {
		err = &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
	}
	if apierror.IsOutage(err) {
		transport.NoteOutage(ctx)
	}
	isMissing := meta.IsNoMatchError(err) || errors.Is(err, cache.ErrNotServed)
	if isMissing && t.Endpoint.IsVirtualWorkspace() {
		return fmt.Errorf("%w; the export %q must offer that kind, or have a permission claim on it", err, t.Export)
	}
	return err
}
