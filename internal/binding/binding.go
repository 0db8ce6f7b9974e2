package binding

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"github.com/kcp-dev/sdk/apis/core"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

const (
	// refusalGracePeriod is how long a failure in a binding's conditions is taken to be temporary. An export
	// that was just published takes a moment to reach every shard.
	refusalGracePeriod = 5 * time.Second
	// rollbackTimeout bounds the deletion of a binding that could not be completed.
	rollbackTimeout = 5 * time.Second
)

// Options control how claims are accepted. The zero value accepts every claim in full.
type Options struct {
	// Confirm is called with the claims that are about to be accepted, if there are any. It refuses them
	// by returning an error.
	Confirm func([]Claim) error
	// Selectors limit claims to objects with certain labels. They need apis.kcp.io/v1alpha2.
	Selectors []ClaimSelector
}

// A ClaimSelector grants the claim on a resource only for the objects that match a label selector.
type ClaimSelector struct {
	Resource schema.GroupResource
	Selector *metav1.LabelSelector
}

// Result describes a binding that is ready for use.
type Result struct {
	// DeferredClaims are accepted and not in force. They are claims on another export's resources, which
	// the workspace does not serve yet.
	DeferredClaims []schema.GroupResource
}

// Bind binds an export in the workspace of cfg and accepts all of its claims.
func Bind(ctx context.Context, cfg *rest.Config, ref Ref) error {
	_, err := Options{}.Bind(ctx, cfg, ref)
	return err
}

// Bind binds an export in the workspace of cfg, accepts the claims that are not accepted yet, and waits
// until the export's kinds can be used. If kcp refuses the binding or Confirm refuses the claims, an
// APIBinding that this call created is deleted again.
func (o Options) Bind(ctx context.Context, cfg *rest.Config, ref Ref) (Result, error) {
	c, err := kcpclient.New(cfg, kcpclient.NewScheme())
	if err != nil {
		return Result{}, err
	}
	if err := o.checkServerSupport(c); err != nil {
		return Result{}, err
	}

	b := &binder{config: cfg, client: c, ref: ref}
	if err := b.findOrCreate(ctx); err != nil {
		return Result{}, err
	}
	if err := b.waitUntilBound(ctx); err != nil {
		return Result{}, err
	}
	if err := b.acceptClaims(ctx, o); err != nil {
		return Result{}, err
	}
	return b.waitUntilReady(ctx)
}

// checkServerSupport refuses selectors on a kcp that would drop them, and so grant more than the tenant meant to.
func (o Options) checkServerSupport(c client.Client) error {
	// If discovery fails, the next request reports the cause.
	hasSelectors, err := kcpclient.HasV1alpha2(c)
	if err == nil && !hasSelectors && len(o.Selectors) > 0 {
		return errors.New(
			"a kcp without apis.kcp.io/v1alpha2 cannot limit a claim by label; accept it in full, or not at all")
	}
	return nil
}

// A binder holds the state of one call of Bind.
type binder struct {
	config *rest.Config
	client client.Client
	ref    Ref

	// binding is the APIBinding as it was last read.
	binding *apisv1alpha1.APIBinding
	// created is true if this call created the binding. No other binding is ever deleted.
	created bool
}

func (b *binder) findOrCreate(ctx context.Context) error {
	// A tenant that may not list can still find a binding of the default name, through create.
	var existing apisv1alpha1.APIBindingList
	if err := b.client.List(ctx, &existing); err != nil && !apierrors.IsForbidden(err) {
		return apierror.Explain(err)
	}
	for _, candidate := range existing.Items {
		if !b.ref.isTargetOf(&candidate) {
			continue
		}
		if candidate.DeletionTimestamp != nil {
			return fmt.Errorf("APIBinding %q is being deleted; bind again once it is gone", candidate.Name)
		}
		b.binding = &candidate
		return nil
	}
	return b.create(ctx)
}

func (b *binder) create(ctx context.Context) error {
	b.binding = &apisv1alpha1.APIBinding{
		ObjectMeta: metav1.ObjectMeta{
			Name: b.ref.Name,
			// Before v0.32, kcp fills in the workspace's path only if the annotation is there.
			Annotations: map[string]string{core.LogicalClusterPathAnnotationKey: ""},
		},
	}
	b.binding.Spec.Reference.Export = &apisv1alpha1.ExportBindingReference{Path: b.ref.Path.String(), Name: b.ref.Name}

	err := b.client.Create(ctx, b.binding)
	switch {
	case err == nil:
		b.created = true
		return nil
	case apierrors.IsAlreadyExists(err):
		return b.useExisting(ctx)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("export %s does not exist, or these credentials may not bind it; "+
			"check the name, or ask its provider for the \"bind\" verb (%w)", b.ref, apierror.Explain(err))
	default:
		return apierror.Explain(err)
	}
}

// useExisting reads the binding whose name was taken, and checks that it is for the same export.
func (b *binder) useExisting(ctx context.Context) error {
	if err := b.refresh(ctx); err != nil {
		return apierror.Explain(err)
	}
	if !b.ref.isTargetOf(b.binding) {
		return fmt.Errorf("an APIBinding named %q exists and refers to another export; "+
			"delete it, or bind %s by hand under another name", b.ref.Name, b.ref)
	}
	return nil
}

func (b *binder) refresh(ctx context.Context) error {
	return b.client.Get(ctx, client.ObjectKeyFromObject(b.binding), b.binding)
}

// waitUntilBound waits for the phase Bound. It rolls back if kcp still refuses after refusalGracePeriod.
func (b *binder) waitUntilBound(ctx context.Context) error {
	var refusal error
	start := time.Now()
	err := kcpclient.Poll(ctx, func(ctx context.Context) error {
		if err := b.refresh(ctx); err != nil {
			return err
		}
		progress := kcpapi.ProgressOf(b.binding.Status)
		if progress.Bound {
			return nil
		}
		if time.Since(start) > refusalGracePeriod {
			refusal = refusalOf(progress, b.ref)
		}
		if refusal != nil {
			return nil
		}
		return fmt.Errorf("not bound yet%s", falseConditions(b.binding))
	})
	if err != nil {
		return fmt.Errorf("binding %s: %w", b.ref, err)
	}
	if refusal != nil {
		return b.rollBack(ctx, refusal)
	}
	return nil
}

// rollBack deletes the binding if this call created it, and returns cause.
func (b *binder) rollBack(ctx context.Context, cause error) error {
	if !b.created {
		return cause
	}
	// The cause can be Ctrl-C at the prompt, so the deletion must outlive ctx.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
	defer cancel()
	err := b.client.Delete(ctx, b.binding, client.Preconditions{UID: &b.binding.UID}) //nolint:forbidigo // A command undoes its own write.
	return errors.Join(cause, err)
}

// refusalOf returns an error if kcp reports a failure that waiting does not fix.
func refusalOf(progress kcpapi.BindingProgress, ref Ref) error {
	switch progress.Failure {
	case kcpapi.ExportNotFound:
		return fmt.Errorf("export %s does not exist; check its path and name", ref)
	case kcpapi.NamingConflict:
		return fmt.Errorf("export %s conflicts with an API that the workspace has; remove that one first (%s)",
			ref, progress.FailureMessage)
	default:
		return nil
	}
}

// falseConditions formats the false conditions of a binding for the end of a message. Ready is left
// out, because it only repeats the others.
func falseConditions(binding *apisv1alpha1.APIBinding) string {
	var text strings.Builder
	for _, condition := range binding.Status.Conditions {
		if condition.Type != "Ready" && condition.Status == corev1.ConditionFalse {
			fmt.Fprintf(&text, "; %s: %s", condition.Reason, condition.Message)
		}
	}
	return text.String()
}
