package publish

import (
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
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/compat"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

// Bindery puts this label on the CRDs and RBAC objects that it creates, and changes none that lacks it.
const (
	managedByLabel = "app.kubernetes.io/managed-by"
	managedByValue = "bindery"
)

const installTimeout = 2 * time.Minute

func isManaged(obj client.Object) bool { return obj.GetLabels()[managedByLabel] == managedByValue }

// Install calls [Options.Install] with the default options.
func Install(ctx context.Context, cfg *rest.Config, crds ...*apiextensionsv1.CustomResourceDefinition) error {
	return Options{}.Install(ctx, cfg, crds...)
}

// Install creates or updates CRDs in the workspace of cfg, and returns once they are established. Use it
// for a provider's own kinds, which tenants do not see. Of the options, DryRun, AllowBreaking and Accept apply.
//
// Install never changes a CRD that somebody else has installed. It keeps an installed CRD that only adds to
// the given one, so that a program can be rolled back. It refuses any other breaking change with [ErrBreaking].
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
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()

	for _, crd := range crds {
		if err := retryOnRace(func() error { return o.applyCRD(ctx, c, crd) }); err != nil {
			return fmt.Errorf("CRD %q: %w", crd.Name, apierror.Explain(err))
		}
	}
	if o.DryRun {
		return nil
	}

	// kcp takes 5 seconds to establish a CRD, so all are written before the wait for the first.
	for _, crd := range crds {
		err := kcpclient.Poll(ctx, func(ctx context.Context) error { return checkEstablished(ctx, c, crd.Name) })
		if err != nil {
			return fmt.Errorf("CRD %q: %w", crd.Name, err)
		}
	}
	return nil
}

func (o Options) applyCRD(ctx context.Context, c client.Client, crd *apiextensionsv1.CustomResourceDefinition) error {
	desired := crd.DeepCopy()
	apiextensionsv1.SetDefaults_CustomResourceDefinitionSpec(&desired.Spec)
	metav1.SetMetaDataLabel(&desired.ObjectMeta, managedByLabel, managedByValue)

	live := &apiextensionsv1.CustomResourceDefinition{}
	err := c.Get(ctx, client.ObjectKeyFromObject(crd), live)
	if apierrors.IsNotFound(err) {
		return c.Create(ctx, desired)
	}
	if err != nil {
		return err
	}
	if equality.Semantic.DeepEqual(live.Spec, desired.Spec) {
		return nil
	}
	if !isManaged(live) {
		return fmt.Errorf("it differs from the one that somebody else has installed; "+
			"update that one, or label it %s=%s to let Bindery manage it", managedByLabel, managedByValue)
	}

	findings, liveIsNewer, err := o.compareCRDs(live, desired)
	if err != nil {
		return err
	}
	if liveIsNewer && !o.AllowBreaking {
		return nil
	}
	if err := refusal(o.uncounted(findings)); err != nil {
		return err
	}
	live.Spec = desired.Spec
	return c.Update(ctx, live)
}

// compareCRDs is compareSchemas for CRDs.
func (o Options) compareCRDs(
	live, desired *apiextensionsv1.CustomResourceDefinition,
) (_ []compat.Finding, liveIsNewer bool, _ error) {
	liveSchema, err := schemaOf(live)
	if err != nil {
		return nil, false, err
	}
	desiredSchema, err := schemaOf(desired)
	if err != nil {
		return nil, false, err
	}
	return o.compareSchemas(liveSchema, desiredSchema)
}

func checkEstablished(ctx context.Context, c client.Client, name string) error {
	var live apiextensionsv1.CustomResourceDefinition
	if err := c.Get(ctx, client.ObjectKey{Name: name}, &live); err != nil {
		return err
	}
	if !apihelpers.IsCRDConditionTrue(&live, apiextensionsv1.Established) {
		return errors.New("it is not established; see its conditions")
	}
	return nil
}
