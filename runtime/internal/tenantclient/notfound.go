package tenantclient

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// A target is the object that a request is about.
type target struct {
	object      client.Object
	key         client.ObjectKey
	subresource string
	isRead      bool
}

// confirmNotFound wraps a request so that it returns a NotFound error only if its object is really missing.
//
// While kcp starts, it answers 404 for a bound kind. For a read, the answer shows that. For a write, a virtual
// workspace rewords the answer as if the object were missing. Only a list can tell the two apart.
func confirmNotFound(request requestFunc, about target) requestFunc {
	return func(ctx context.Context, shared client.Client) error {
		err := request(ctx, shared)
		if !apierrors.IsNotFound(err) {
			return err
		}
		namesObject := apierror.IsObjectNotFound(err)
		if about.isRead && namesObject {
			return err
		}

		exists, listErr := about.exists(ctx, shared)
		switch {
		case apierrors.IsForbidden(listErr) && namesObject:
			return err // The credentials may not list, so there is no better answer.
		case apierrors.IsNotFound(listErr):
			return about.notServedError(ctx)
		case listErr != nil:
			return listErr
		case !exists:
			return err
		}

		// The kind is served again. A second 404 can only be right if the kind lacks the subresource.
		err = request(ctx, shared)
		if apierrors.IsNotFound(err) && about.subresource == "" {
			return about.notServedError(ctx)
		}
		return err
	}
}

func (t target) exists(ctx context.Context, shared client.Client) (bool, error) {
	gvk, err := shared.GroupVersionKindFor(t.object)
	if err != nil {
		return false, err
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
	err = shared.List(ctx, list, client.InNamespace(t.key.Namespace), client.MatchingFields{"metadata.name": t.key.Name})
	return len(list.Items) > 0, err
}

func (t target) notServedError(ctx context.Context) error {
	transport.NoteOutage(ctx)
	return apierrors.NewServiceUnavailable(fmt.Sprintf("the server does not serve the kind of %q at the moment", t.key.Name))
}
