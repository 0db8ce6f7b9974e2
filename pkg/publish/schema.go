package publish

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
)

// schemasOf converts CRDs to schemas. A CRD can be given twice, but not two different ones for one resource.
func schemasOf(crds []*apiextensionsv1.CustomResourceDefinition) ([]*apisv1alpha1.APIResourceSchema, error) {
	var schemas []*apisv1alpha1.APIResourceSchema
	nameByResource := map[string]string{}
	for _, crd := range crds {
		if crd == nil {
			return nil, errors.New("one of the CRDs is nil")
		}
		schema, err := schemaOf(crd)
		if err != nil {
			return nil, fmt.Errorf("CRD %q: %w", crd.Name, err)
		}

		resource := resourceOf(schema)
		earlierName, seen := nameByResource[resource]
		if seen && earlierName != schema.Name {
			return nil, fmt.Errorf("there are two different CRDs for %s; keep one", resource)
		}
		if !seen {
			nameByResource[resource] = schema.Name
			schemas = append(schemas, schema)
		}
	}
	return schemas, nil
}

// schemaOf converts a CRD to an APIResourceSchema. The schema's name has a hash of its content, because kcp
// does not allow a schema to be changed.
func schemaOf(crd *apiextensionsv1.CustomResourceDefinition) (*apisv1alpha1.APIResourceSchema, error) {
	if crd.Spec.Names.Plural == "" || crd.Spec.Names.Kind == "" || len(crd.Spec.Versions) == 0 {
		return nil, errors.New("it needs spec.names.plural, spec.names.kind and at least one of spec.versions")
	}

	// With the defaults filled in, a CRD that was read from a cluster gets the same hash as its file.
	crd = crd.DeepCopy()
	apiextensionsv1.SetDefaults_CustomResourceDefinitionSpec(&crd.Spec)
	if len(crd.Spec.Versions) == 1 {
		crd.Spec.Conversion = nil
	}
	if err := checkConversion(crd.Spec.Conversion); err != nil {
		return nil, err
	}

	crd.Name = crd.Spec.Names.Plural + "." + cmp.Or(crd.Spec.Group, "core")
	schema, err := apisv1alpha1.CRDToAPIResourceSchema(crd, "v")
	if err != nil {
		return nil, err
	}
	// kcp refuses a group under k8s.io without this annotation.
	if approval, ok := crd.Annotations[apiextensionsv1.KubeAPIApprovedAnnotation]; ok {
		schema.Annotations = map[string]string{apiextensionsv1.KubeAPIApprovedAnnotation: approval}
	}

	content, err := json.Marshal(schema.Spec)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(content)
	schema.Name = fmt.Sprintf("v%x.%s", digest[:6], crd.Name)
	return schema, nil
}

// resourceOf returns the resource that a schema describes, as "<plural>.<group>".
func resourceOf(schema *apisv1alpha1.APIResourceSchema) string {
	return kcpapi.ResourceOfSchema(schema.Name).String()
}

// checkConversion refuses a conversion webhook that kcp would accept but could never call.
func checkConversion(conversion *apiextensionsv1.CustomResourceConversion) error {
	if conversion == nil || conversion.Strategy != apiextensionsv1.WebhookConverter {
		return nil
	}
	webhook := ptr.Deref(conversion.Webhook, apiextensionsv1.WebhookConversion{})
	address := ptr.Deref(webhook.ClientConfig, apiextensionsv1.WebhookClientConfig{})

	const fix = "give spec.conversion.webhook.clientConfig an https url and a caBundle, or use the strategy None"
	if address.Service != nil {
		return errors.New("its conversion webhook is a Service, and kcp has no Services; " + fix)
	}
	if address.URL == nil {
		return errors.New("its conversion webhook has no address; " + fix)
	}
	if !strings.HasPrefix(*address.URL, "https://") {
		return errors.New("kcp calls conversion webhooks only over TLS; " + fix)
	}
	if !sets.New(webhook.ConversionReviewVersions...).HasAny("v1", "v1beta1") {
		return errors.New("its conversion webhook accepts no version of ConversionReview that kcp sends; " +
			"add v1 to conversionReviewVersions")
	}
	return nil
}

// dryRunSchemas has the server validate each schema that does not exist yet, so that none is created if one is invalid.
func (p *publisher) dryRunSchemas(ctx context.Context) error {
	for _, schema := range p.plan.schemas {
		err := p.workspace.Get(ctx, client.ObjectKeyFromObject(schema), &apisv1alpha1.APIResourceSchema{})
		if apierrors.IsNotFound(err) {
			err = client.IgnoreAlreadyExists(p.workspace.Create(ctx, schema.DeepCopy(), client.DryRunAll))
		}
		if err != nil {
			return fmt.Errorf("the schema of %s: %w", resourceOf(schema), err)
		}
	}
	return nil
}

func (p *publisher) applySchemas(ctx context.Context) error {
	for _, schema := range p.plan.schemas {
		if err := p.getOrCreate(ctx, "schema", schema.DeepCopy()); err != nil {
			return fmt.Errorf("the schema of %s: %w", resourceOf(schema), err)
		}
	}
	return nil
}
