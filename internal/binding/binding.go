// Package binding binds APIExports on behalf of a tenant.
package binding

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"github.com/kcp-dev/sdk/apis/core"
	"github.com/kcp-dev/sdk/apis/third_party/conditions/util/conditions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

// refusalGracePeriod is how long kcp may refuse a binding before that is believed. An
// export that was just published takes a moment to reach every shard.
const refusalGracePeriod = 5 * time.Second

// Ref names an APIExport.
type Ref struct {
	Path logicalcluster.Path
	Name string
}

// ParseRef reads PATH:EXPORT.
func ParseRef(text string) (Ref, error) {
	path, name := logicalcluster.NewPath(text).Split()
	if path.Empty() || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return Ref{}, fmt.Errorf("%q does not name an export; use PATH:EXPORT, such as root:provider:widgets", text)
	}
	return Ref{Path: path, Name: name}, kcpapi.ValidatePath(path)
}

func (r Ref) String() string { return r.Path.String() + ":" + r.Name }

// Consent decides whether to accept claims. An error refuses them.
type Consent func([]Claim) error

// A Limit grants the claim on a resource only for objects with some labels.
type Limit struct {
	Resource schema.GroupResource
	Selector *metav1.LabelSelector
}

// Bind is Negotiate for a tenant that trusts its provider, and accepts every claim.
func Bind(ctx context.Context, cfg *rest.Config, ref Ref) error {
	_, err := Negotiate(ctx, cfg, ref, func([]Claim) error { return nil })
	return err
}

// Negotiate binds an export in the workspace of cfg, asks consent for the claims
// that are not accepted yet, and waits until the export's kinds can be used. If
// kcp or the tenant refuses, a binding that this call made is removed again.
// It returns the claimed resources that the workspace lacks, and whose claims are not in force.
func Negotiate(ctx context.Context, cfg *rest.Config, ref Ref, consent Consent, limits ...Limit) (deferred []schema.GroupResource, _ error) {
	c, err := kcpclient.New(cfg, kcpclient.NewScheme())
	if err != nil {
		return nil, err
	}
	if limited, err := kcpclient.HasV1alpha2(c); err == nil && !limited && len(limits) > 0 {
		return nil, errors.New("a kcp without apis.kcp.io/v1alpha2 cannot limit a claim by label; accept it whole, or not at all")
	}
	binding, created, err := ensure(ctx, c, ref)
	if err != nil {
		return nil, err
	}
	key := client.ObjectKeyFromObject(binding)
	await := func(check func() error) error {
		return kcpclient.Poll(ctx, func(ctx context.Context) error {
			if err := c.Get(ctx, key, binding); err != nil {
				return err
			}
			return check()
		})
	}
	undo := func(cause error) error {
		if !created {
			return cause
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), refusalGracePeriod)
		defer cancel()
		return errors.Join(cause, c.Delete(ctx, binding, client.Preconditions{UID: &binding.UID}))
	}
	var refusal error
	began := time.Now()
	err = await(func() error {
		if refusal = refused(binding, ref); refusal != nil && time.Since(began) > refusalGracePeriod {
			return nil
		}
		return bound(binding)
	})
	if err != nil {
		return nil, fmt.Errorf("binding %s: %w", ref, err)
	}
	if bound(binding) != nil {
		return nil, undo(refusal)
	}

	// A tenant that may only bind cannot read the export, but its binding lists the claims.
	claims, err := openClaims(ctx, c, key, limits)
	if err != nil {
		return nil, undo(err)
	}
	if len(claims) > 0 {
		if err := consent(claims); err != nil {
			return nil, undo(err)
		}
		if err := retry.RetryOnConflict(retry.DefaultBackoff, func() error { return accept(ctx, c, key, claims) }); err != nil {
			return nil, fmt.Errorf("accepting the claims of %s: %w", ref, apierror.Explain(err))
		}
	}
	err = await(func() (err error) {
		if deferred, err = usable(cfg, binding); errors.Is(err, errClaimNeedsRetry) {
			err = errors.Join(err, triggerClaimRetry(ctx, c, binding))
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("binding %s: %w", ref, err)
	}
	return deferred, nil
}

func ensure(ctx context.Context, c client.Client, ref Ref) (binding *apisv1alpha1.APIBinding, created bool, err error) {
	var existing apisv1alpha1.APIBindingList
	if err := c.List(ctx, &existing); err != nil && !apierrors.IsForbidden(err) {
		return nil, false, apierror.Explain(err)
	}
	want := apisv1alpha1.ExportBindingReference{Path: ref.Path.String(), Name: ref.Name}
	for i, b := range existing.Items {
		if b.Spec.Reference.Export != nil && *b.Spec.Reference.Export == want {
			if b.DeletionTimestamp != nil {
				return nil, false, fmt.Errorf("APIBinding %q is being deleted; bind again once it is gone", b.Name)
			}
			return &existing.Items[i], false, nil
		}
	}
	binding = &apisv1alpha1.APIBinding{
		// Older servers fill in the workspace's path only if the annotation is there.
		ObjectMeta: metav1.ObjectMeta{Name: ref.Name, Annotations: map[string]string{core.LogicalClusterPathAnnotationKey: ""}},
		Spec:       apisv1alpha1.APIBindingSpec{Reference: apisv1alpha1.BindingReference{Export: &want}},
	}
	switch err := c.Create(ctx, binding); {
	case apierrors.IsAlreadyExists(err):
		if err := c.Get(ctx, client.ObjectKeyFromObject(binding), binding); err != nil {
			return nil, false, apierror.Explain(err)
		}
		if got := binding.Spec.Reference.Export; got == nil || *got != want {
			return nil, false, fmt.Errorf("an APIBinding named %q exists and refers to another export; delete it, or bind %s by hand under another name", ref.Name, ref)
		}
		return binding, false, nil
	case apierrors.IsForbidden(err):
		return nil, false, fmt.Errorf("export %s does not exist, or these credentials may not bind it; check the name, or ask its provider for the \"bind\" verb (%w)", ref, apierror.Explain(err))
	default:
		return binding, err == nil, apierror.Explain(err)
	}
}

func bound(b *apisv1alpha1.APIBinding) error {
	if b.Status.Phase == apisv1alpha1.APIBindingPhaseBound {
		return nil
	}
	return fmt.Errorf("not bound yet%s", falseConditions(b))
}

// refused returns why kcp is not going to complete the binding, if it says so.
func refused(b *apisv1alpha1.APIBinding, ref Ref) error {
	switch {
	case conditions.GetReason(b, apisv1alpha1.APIExportValid) == apisv1alpha1.APIExportNotFoundReason:
		return fmt.Errorf("export %s does not exist; check its path and name", ref)
	case conditions.GetReason(b, apisv1alpha1.BindingUpToDate) == apisv1alpha1.NamingConflictsReason:
		return fmt.Errorf("export %s clashes with an API that the workspace has; remove that one first (%s)", ref, conditions.GetMessage(b, apisv1alpha1.BindingUpToDate))
	}
	return nil
}

func falseConditions(b *apisv1alpha1.APIBinding) string {
	var text strings.Builder
	for _, condition := range b.Status.Conditions {
		if condition.Type != "Ready" && conditions.IsFalse(b, condition.Type) {
			fmt.Fprintf(&text, "; %s: %s", condition.Reason, condition.Message)
		}
	}
	return text.String()
}
