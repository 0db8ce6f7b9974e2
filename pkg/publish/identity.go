package publish

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/survey"
)

// kcp stores tenants' objects under the export's identity hash, which it derives from a Secret. If an export
// is deleted and recreated with another Secret, it looks healthy, but those objects become unreachable.
// To notice that, Apply records each export's identity on its schemas, which outlive the export.

// identitiesAnnotation is the annotation of a schema that maps the name of each export that has used the
// schema to its identity, as JSON. It is stored, so its format must never change.
const identitiesAnnotation = "bindery.dev/identities"

// identityTimeout bounds the wait for kcp to give a new export its identity.
const identityTimeout = time.Minute

// An identity is an export's identity hash, and the Secret from which it is derived.
type identity struct {
	Hash      string `json:"hash"`
	Namespace string `json:"namespace"`
	Secret    string `json:"secret"`
}

func identitiesOf(schema *apisv1alpha1.APIResourceSchema) map[string]identity {
	identities := map[string]identity{}
	// A schema that Bindery has not published has no such annotation.
	_ = json.Unmarshal([]byte(schema.Annotations[identitiesAnnotation]), &identities)
	return identities
}

// pastSchemas returns the schemas that the export has used, as far as their annotations tell.
func (p *publisher) pastSchemas(ctx context.Context) ([]apisv1alpha1.APIResourceSchema, error) {
	var list apisv1alpha1.APIResourceSchemaList
	if err := p.workspace.List(ctx, &list); err != nil {
		return nil, err
	}
	var past []apisv1alpha1.APIResourceSchema
	for _, schema := range list.Items {
		if identitiesOf(&schema)[p.export.Name] != (identity{}) {
			past = append(past, schema)
		}
	}
	return past, nil
}

// newestPastSchema returns the name of the newest of pastSchemas for a resource, or "" if there is none.
func (p *publisher) newestPastSchema(ctx context.Context, resource string) (string, error) {
	past, err := p.pastSchemas(ctx)
	if err != nil {
		return "", err
	}
	slices.SortFunc(past, func(a, b apisv1alpha1.APIResourceSchema) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	for _, schema := range slices.Backward(past) {
		if resourceOf(&schema) == resource {
			return schema.Name, nil
		}
	}
	return "", nil
}

// restoreIdentity points an export that is about to be created at the identity Secret that it had before,
// if it has existed before. It returns ErrNewIdentity if that Secret is lost, unless NewIdentity is set.
func (p *publisher) restoreIdentity(ctx context.Context, export *unstructured.Unstructured) error {
	past, err := p.pastSchemas(ctx)
	if err != nil || len(past) == 0 {
		return err
	}
	previous := identitiesOf(&past[0])[p.export.Name]
	secret := client.ObjectKey{Namespace: previous.Namespace, Name: previous.Secret}

	hash, err := p.workspace.IdentityHashOfSecret(ctx, secret)
	if err == nil && hash == previous.Hash {
		secretRef := map[string]string{"namespace": secret.Namespace, "name": secret.Name}
		return unstructured.SetNestedStringMap(export.Object, secretRef, "spec", "identity", "secretRef")
	}
	if p.NewIdentity {
		return nil
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("it has existed before, and its identity Secret %s cannot be checked: %w", secret, err)
	}
	return fmt.Errorf("it has existed before, and its identity Secret %s is gone or changed: %w; restore the Secret",
		secret, ErrNewIdentity)
}

// readPublished sets p.published. Except in a dry run, it waits until kcp has given the export an identity.
func (p *publisher) readPublished(ctx context.Context) error {
	key := client.ObjectKey{Name: p.export.Name}
	export := &apisv1alpha1.APIExport{}
	if p.DryRun {
		if err := p.workspace.Get(ctx, key, export); err != nil {
			return client.IgnoreNotFound(err)
		}
		p.published = export
		return nil
	}

	ctx, cancel := context.WithTimeout(ctx, identityTimeout)
	defer cancel()
	err := kcpclient.Poll(ctx, func(ctx context.Context) error {
		if err := p.workspace.Get(ctx, key, export); err != nil {
			return err
		}
		if export.Status.IdentityHash == "" {
			return errors.New("kcp has not given it an identity; see the conditions of the APIExport")
		}
		return nil
	})
	if err != nil {
		return err
	}
	p.published = export
	return nil
}

// recordIdentity records the export's identity on its schemas.
func (p *publisher) recordIdentity(ctx context.Context) error {
	if p.DryRun {
		return nil
	}

	names := sets.New(p.result.Schemas...)
	if p.NewIdentity {
		// Otherwise the old schemas would go on naming the lost identity, and the next recreation would be refused.
		past, err := p.pastSchemas(ctx)
		if err != nil {
			return err
		}
		for _, schema := range past {
			names.Insert(schema.Name)
		}
	}

	for name := range names {
		if err := retryOnRace(func() error { return p.annotateSchema(ctx, name) }); err != nil {
			return fmt.Errorf("recording its identity on the schema %s: %w", name, err)
		}
	}
	return nil
}

func (p *publisher) annotateSchema(ctx context.Context, name string) error {
	schema := &apisv1alpha1.APIResourceSchema{}
	if err := p.workspace.Get(ctx, client.ObjectKey{Name: name}, schema); err != nil {
		return err
	}

	secret := survey.IdentitySecret(p.published)
	current := identity{Hash: p.published.Status.IdentityHash, Namespace: secret.Namespace, Secret: secret.Name}
	identities := identitiesOf(schema)
	recorded := identities[p.export.Name]
	if recorded == current {
		return nil
	}
	hashChanged := recorded.Hash != "" && recorded.Hash != current.Hash
	if hashChanged && !p.NewIdentity {
		p.addWarning("the export was recreated with an identity other than %s, so what tenants stored before is "+
			"unreachable; delete the export, restore its Secret and publish again", recorded.Hash)
		return nil
	}

	identities[p.export.Name] = current
	text, err := json.Marshal(identities)
	if err != nil {
		return err
	}
	patch := client.MergeFromWithOptions(schema.DeepCopy(), client.MergeFromWithOptimisticLock{})
	metav1.SetMetaDataAnnotation(&schema.ObjectMeta, identitiesAnnotation, string(text))
	return p.workspace.Patch(ctx, schema, patch)
}
