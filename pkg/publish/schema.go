package publish

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/survey"
)

func schemasOf(crds []*apiextensionsv1.CustomResourceDefinition) ([]*apisv1alpha1.APIResourceSchema, error) {
	var schemas []*apisv1alpha1.APIResourceSchema
	seen := map[string]string{}
	for _, crd := range crds {
		if crd == nil {
			return nil, errors.New("one of the CRDs is nil")
		}
		schema, err := schemaOf(crd)
		if err != nil {
			return nil, fmt.Errorf("CRD %q: %w", crd.Name, err)
		}
		switch resource := resourceOf(schema); seen[resource] {
		case "":
			seen[resource] = schema.Name
			schemas = append(schemas, schema)
		case schema.Name:
		default:
			return nil, fmt.Errorf("there are two different CRDs for %s; keep one", resource)
		}
	}
	return schemas, nil
}

// schemaOf names a schema after its content, because kcp lets none be changed.
// Defaults are filled in first, so that a CRD read back from a cluster gets the
// same name as the file that it came from.
func schemaOf(crd *apiextensionsv1.CustomResourceDefinition) (*apisv1alpha1.APIResourceSchema, error) {
	if crd.Spec.Names.Plural == "" || crd.Spec.Names.Kind == "" || len(crd.Spec.Versions) == 0 {
		return nil, errors.New("it needs spec.names.plural, spec.names.kind and at least one of spec.versions")
	}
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
	// Groups under k8s.io are refused without this.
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

func resourceOf(schema *apisv1alpha1.APIResourceSchema) string {
	return survey.ResourceOf(schema.Name).String()
}

// checkConversion refuses a webhook that kcp would take and could never call.
func checkConversion(conversion *apiextensionsv1.CustomResourceConversion) error {
	if conversion == nil || conversion.Strategy != apiextensionsv1.WebhookConverter {
		return nil
	}
	const cure = "give spec.conversion.webhook.clientConfig an https url and a caBundle, or use the strategy None"
	switch webhook := conversion.Webhook; {
	case webhook == nil || webhook.ClientConfig == nil || webhook.ClientConfig.URL == nil && webhook.ClientConfig.Service == nil:
		return errors.New("its conversion webhook has no address; " + cure)
	case webhook.ClientConfig.Service != nil:
		return errors.New("its conversion webhook is a Service, and kcp has none to call; " + cure)
	case !strings.HasPrefix(*webhook.ClientConfig.URL, "https://"):
		return errors.New("kcp calls conversion webhooks only over TLS; " + cure)
	case !slices.Contains(webhook.ConversionReviewVersions, "v1") && !slices.Contains(webhook.ConversionReviewVersions, "v1beta1"):
		return errors.New("its conversion webhook takes no version of ConversionReview that kcp sends; add v1 to conversionReviewVersions")
	}
	return nil
}

// trySchemas has the server check those that it lacks, so that none is written if one is refused.
func (p *publisher) trySchemas(ctx context.Context) error {
	for _, schema := range p.plan.schemas {
		err := p.client.Get(ctx, client.ObjectKeyFromObject(schema), &apisv1alpha1.APIResourceSchema{})
		if apierrors.IsNotFound(err) {
			err = client.IgnoreAlreadyExists(p.client.Create(ctx, schema.DeepCopy(), client.DryRunAll))
		}
		if err != nil {
			return fmt.Errorf("the schema of %s: %w", resourceOf(schema), err)
		}
	}
	return nil
}

func (p *publisher) applySchemas(ctx context.Context) error {
	for _, schema := range p.plan.schemas {
		if err := p.ensure(ctx, "schema", schema.DeepCopy()); err != nil {
			return fmt.Errorf("the schema of %s: %w", resourceOf(schema), err)
		}
	}
	return nil
}
