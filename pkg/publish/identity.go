package publish

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/survey"
)

// identitiesKey is the annotation of a schema that has, as JSON, the identity of each export that has had it.
// Schemas outlive their export. It is stored, so its form must never change.
const identitiesKey = "bindery.dev/identities"

type identity struct {
	Hash      string `json:"hash"`
	Namespace string `json:"namespace"`
	Secret    string `json:"secret"`
}

func identitiesOf(s *apisv1alpha1.APIResourceSchema) map[string]identity {
	found := map[string]identity{}
	_ = json.Unmarshal([]byte(s.Annotations[identitiesKey]), &found) // Most have none.
	return found
}

// pastSchemas returns those that record an identity for the export.
func (p *publisher) pastSchemas(ctx context.Context) ([]apisv1alpha1.APIResourceSchema, error) {
	var list apisv1alpha1.APIResourceSchemaList
	err := p.client.List(ctx, &list)
	return slices.DeleteFunc(list.Items, func(s apisv1alpha1.APIResourceSchema) bool { return identitiesOf(&s)[p.export.Name] == identity{} }), err
}

// lastSchema names the newest that the export has had for a resource, if it has had any.
func (p *publisher) lastSchema(ctx context.Context, resource string) (name string, _ error) {
	past, err := p.pastSchemas(ctx)
	slices.SortFunc(past, func(a, b apisv1alpha1.APIResourceSchema) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	for _, s := range past {
		if resourceOf(&s) == resource {
			name = s.Name
		}
	}
	return name, err
}

// keepIdentity gives an export that is about to be created the identity that it had before, if it had one.
func (p *publisher) keepIdentity(ctx context.Context, export *unstructured.Unstructured) error {
	past, err := p.pastSchemas(ctx)
	if err != nil || len(past) == 0 {
		return err
	}
	had := identitiesOf(&past[0])[p.export.Name]
	key := client.ObjectKey{Namespace: had.Namespace, Name: had.Secret}
	hash, err := p.client.IdentityHashOfSecret(ctx, key)
	switch {
	case err == nil && hash == had.Hash:
		return unstructured.SetNestedStringMap(export.Object, map[string]string{"namespace": key.Namespace, "name": key.Name}, "spec", "identity", "secretRef")
	case p.NewIdentity:
		return nil
	case err == nil || apierrors.IsNotFound(err):
		return fmt.Errorf("it has existed before, and its identity Secret %s is gone or changed: %w; restore the Secret", key, ErrNewIdentity)
	}
	return fmt.Errorf("it has existed before, and its identity Secret %s cannot be checked: %w", key, err)
}

// recordIdentity waits until kcp has given the export an identity, and notes it on the schemas.
func (p *publisher) recordIdentity(ctx context.Context) error {
	live := &apisv1alpha1.APIExport{}
	get := func(ctx context.Context) error { return p.client.Get(ctx, client.ObjectKey{Name: p.export.Name}, live) }
	if p.DryRun {
		err := get(ctx)
		if err == nil {
			p.live = live
		}
		return client.IgnoreNotFound(err)
	}
	waiting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err := kcpclient.Poll(waiting, func(ctx context.Context) error {
		if err := get(ctx); err != nil || live.Status.IdentityHash != "" {
			return err
		}
		return errors.New("kcp has not given it an identity; see the conditions of the APIExport")
	})
	if err != nil {
		return err
	}
	p.live = live
	names := sets.New(p.result.Schemas...)
	if p.NewIdentity {
		past, err := p.pastSchemas(ctx)
		if err != nil {
			return err
		}
		for _, s := range past {
			names.Insert(s.Name)
		}
	}
	for name := range names {
		if err := retry.OnError(raceBackoff, isRace, func() error { return p.noteIdentity(ctx, name) }); err != nil {
			return fmt.Errorf("recording its identity on the schema %s: %w", name, err)
		}
	}
	return nil
}

func (p *publisher) noteIdentity(ctx context.Context, schemaName string) error {
	var s apisv1alpha1.APIResourceSchema
	if err := p.client.Get(ctx, client.ObjectKey{Name: schemaName}, &s); err != nil {
		return err
	}
	key, all := survey.IdentitySecret(p.live), identitiesOf(&s)
	now := identity{p.live.Status.IdentityHash, key.Namespace, key.Name}
	if had := all[p.export.Name]; had == now {
		return nil
	} else if had.Hash != "" && had.Hash != now.Hash && !p.NewIdentity {
		p.warn("the export was made anew under another identity than %s, so what tenants stored before is out of reach; delete it, restore its Secret and publish again", had.Hash)
		return nil
	}
	all[p.export.Name] = now
	text, err := json.Marshal(all)
	patch := client.MergeFromWithOptions(s.DeepCopy(), client.MergeFromWithOptimisticLock{})
	metav1.SetMetaDataAnnotation(&s.ObjectMeta, identitiesKey, string(text))
	return cmp.Or(err, p.client.Patch(ctx, &s, patch))
}
