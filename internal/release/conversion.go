package release

import (
	"context"
	"fmt"
	"strings"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/compat"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// schemaTimeout bounds the wait for the tenants to get the schemas without conversion.
const schemaTimeout = 5 * time.Minute

// anyObject is the OpenAPI schema that keeps every field, so that an object loses none in another version.
const anyObject = `{"type":"object","x-kubernetes-preserve-unknown-fields":true}`

// NeedsConversion reports whether a request has failed because a conversion webhook does not answer. The server
// has no reason code for that.
func NeedsConversion(err error) bool {
	return err != nil && strings.Contains(err.Error(), "conversion webhook for")
}

// SchemasWithWebhook returns those of an export's schemas that have a conversion webhook.
func SchemasWithWebhook(
	ctx context.Context, workspace *survey.Workspace, export *survey.Export,
) ([]*apisv1alpha1.APIResourceSchema, error) {
	var schemas []*apisv1alpha1.APIResourceSchema
	for _, name := range export.Spec.LatestResourceSchemas {
		schema, err := workspace.Schema(ctx, name)
		if err != nil {
			return nil, err
		}
		if compat.HasWebhook(&schema.Spec) {
			schemas = append(schemas, schema)
		}
	}
	return schemas, nil
}

// DropConversion replaces some schemas of an export with ones that need no webhook, and waits until the tenants
// have those. kcp can then read objects of every version, but only relabels them with another.
func DropConversion(
	ctx context.Context, workspace *survey.Workspace, exportName string, schemas []*apisv1alpha1.APIResourceSchema,
) error {
	if len(schemas) == 0 {
		return nil
	}
	for _, schema := range schemas {
		replacement := withoutConversion(schema)
		if err := workspace.Create(ctx, replacement); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("the schema %s: %w", replacement.Name, err)
		}
		err := workspace.EditExport(ctx, exportName, func(export *unstructured.Unstructured) error {
			survey.ReplaceSchema(export, schema.Name, replacement.Name)
			return nil
		})
		if err != nil {
			return fmt.Errorf("export %q: %w", exportName, err)
		}
	}

	pollCtx, cancel := context.WithTimeout(ctx, schemaTimeout)
	defer cancel()
	err := kcpclient.Poll(pollCtx, func(ctx context.Context) error { return checkUpToDate(ctx, workspace, exportName) })
	if err != nil {
		return err
	}
	return kcpclient.Sleep(ctx, survey.SchemaPropagationDelay)
}

func withoutConversion(schema *apisv1alpha1.APIResourceSchema) *apisv1alpha1.APIResourceSchema {
	replacement := &apisv1alpha1.APIResourceSchema{
		// The annotations record the export's identity, and the approval of a protected group.
		ObjectMeta: metav1.ObjectMeta{Name: "released-" + schema.Name, Annotations: schema.Annotations},
		Spec:       *schema.Spec.DeepCopy(),
	}
	replacement.Spec.Conversion = &apisv1alpha1.CustomResourceConversion{Strategy: "None"}
	for i := range replacement.Spec.Versions {
		replacement.Spec.Versions[i].Schema = runtime.RawExtension{Raw: []byte(anyObject)}
	}
	return replacement
}

func checkUpToDate(ctx context.Context, workspace *survey.Workspace, exportName string) error {
	export, err := workspace.Export(ctx, exportName)
	if err != nil {
		return err
	}
	updating := export.TenantsWhere(func(t *survey.Tenant) bool { return t.State() == survey.Updating })
	if len(updating) > 0 {
		return fmt.Errorf("these tenants still have the conversion webhook: %s", terminal.Summarize(updating))
	}
	return export.Err()
}
