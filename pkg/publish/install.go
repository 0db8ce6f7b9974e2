package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

const managedByKey, managedByValue = "app.kubernetes.io/managed-by", "bindery"

// Install puts CRDs into the workspace of cfg itself, for a provider's own kinds, and
// returns once they can be used. It changes no CRD that somebody else has installed,
// keeps one that only adds to the given one, and otherwise refuses a breaking change.
func Install(ctx context.Context, cfg *rest.Config, crds ...*apiextensionsv1.CustomResourceDefinition) error {
	return Options{}.Install(ctx, cfg, crds...)
}

// Install is the function of that name, and heeds DryRun and AllowBreaking.
func (o Options) Install(ctx context.Context, cfg *rest.Config, crds ...*apiextensionsv1.CustomResourceDefinition) error {
	if len(crds) == 0 {
		return nil
	}
	var c client.Client
	c, err := kcpclient.New(cfg, kcpclient.NewScheme())
	if err != nil {
		return err
	}
	if o.DryRun {
		c = client.NewDryRunClient(c)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for _, crd := range crds {
		if err := retry.OnError(raceBackoff, isRace, func() error { return o.install(ctx, c, crd) }); err != nil {
			return fmt.Errorf("CRD %q: %w", crd.Name, apierror.Explain(err))
		}
	}
	if o.DryRun {
		return nil
	}
	// kcp takes 5 s to establish a CRD, so all are sent before the first is waited for.
	for _, crd := range crds {
		if err := kcpclient.Poll(ctx, func(ctx context.Context) error { return established(ctx, c, crd.Name) }); err != nil {
			return fmt.Errorf("CRD %q: %w", crd.Name, err)
		}
	}
	return nil
}

func (o Options) install(ctx context.Context, c client.Client, crd *apiextensionsv1.CustomResourceDefinition) error {
	want, live := crd.DeepCopy(), &apiextensionsv1.CustomResourceDefinition{}
	apiextensionsv1.SetDefaults_CustomResourceDefinitionSpec(&want.Spec)
	metav1.SetMetaDataLabel(&want.ObjectMeta, managedByKey, managedByValue)
	switch err := c.Get(ctx, client.ObjectKeyFromObject(crd), live); {
	case apierrors.IsNotFound(err):
		return c.Create(ctx, want)
	case err != nil || equality.Semantic.DeepEqual(live.Spec, want.Spec):
		return err
	case live.Labels[managedByKey] != managedByValue:
		return fmt.Errorf("it differs from the one that somebody else has installed; update that, or label it %s=%s to hand it over", managedByKey, managedByValue)
	}
	from, errFrom := schemaOf(live)
	to, errTo := schemaOf(want)
	if err := cmp.Or(errFrom, errTo); err != nil {
		return err
	}
	if breaks, newer, err := compareSchemas(from, to); err != nil || newer && !o.AllowBreaking {
		return err
	} else if len(breaks) > 0 && !o.AllowBreaking {
		return fmt.Errorf("%w: %s %s: %s", ErrBreaking, breaks[0].Version, breaks[0].Path, breaks[0].Reason)
	}
	live.Spec = want.Spec
	return c.Update(ctx, live)
}

func established(ctx context.Context, c client.Client, name string) error {
	var live apiextensionsv1.CustomResourceDefinition
	if err := c.Get(ctx, client.ObjectKey{Name: name}, &live); err != nil || apihelpers.IsCRDConditionTrue(&live, apiextensionsv1.Established) {
		return err
	}
	return errors.New("it is not established; see its conditions")
}
