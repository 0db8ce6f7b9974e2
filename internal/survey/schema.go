package survey

import (
	"context"
	"errors"
	"fmt"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
)

// SchemaPropagationDelay is how long kcp can go on serving the old schema to a tenant whose binding already
// lists the new one. Nothing that a provider may read shows when that is over.
const SchemaPropagationDelay = 4 * time.Second

// ErrSchemaNotFound means that a list has confirmed that an APIResourceSchema does not exist.
var ErrSchemaNotFound = errors.New("it does not exist")

// Schema reads an APIResourceSchema. If there is none of that name, the error wraps ErrSchemaNotFound.
func (w *Workspace) Schema(ctx context.Context, name string) (*apisv1alpha1.APIResourceSchema, error) {
	schema := &apisv1alpha1.APIResourceSchema{}
	err := w.Get(ctx, client.ObjectKey{Name: name}, schema)
	if apierrors.IsNotFound(err) {
		// A 404 alone proves nothing, because a kcp that is starting answers that too.
		schema, err = w.listSchema(ctx, name)
	}
	if err != nil {
		return nil, fmt.Errorf("the schema %s: %w", name, err)
	}
	return schema, nil
}

func (w *Workspace) listSchema(ctx context.Context, name string) (*apisv1alpha1.APIResourceSchema, error) {
	var list apisv1alpha1.APIResourceSchemaList
	if err := w.List(ctx, &list, client.MatchingFields{"metadata.name": name}); err != nil {
		return nil, err
	}
	for _, schema := range list.Items {
		if schema.Name == name {
			return &schema, nil
		}
	}
	return nil, ErrSchemaNotFound
}

// TenantsBehind returns the tenants that have a schema's resource, but with another schema.
func (e *Export) TenantsBehind(schemaName string) []*Tenant {
	return e.TenantsWhere(func(t *Tenant) bool {
		bound, found := t.BoundResource(kcpapi.ResourceOfSchema(schemaName))
		return found && bound.Schema.Name != schemaName
	})
}
