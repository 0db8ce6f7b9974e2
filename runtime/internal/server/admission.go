// Package server serves webhooks that know their tenant, and publishes their configuration.
package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// tenantPatience is how long a request waits for a tenant that has only just bound.
const tenantPatience = 5 * time.Second

// A Desk finds the tenants of one export for its webhooks.
type Admission struct {
	Export string
	Table  *tenant.Table
	Scheme *runtime.Scheme
	Log    logr.Logger
}

type tenantKey struct{}

// Defaulter returns the handler of a mutating webhook.
func Defaulter[T client.Object](d Admission, f func(context.Context, *tenant.Tenant, T) error) http.Handler {
	return d.serve(admission.WithDefaulter(d.Scheme, defaulter[T](f)).Handler)
}

type defaulter[T client.Object] func(context.Context, *tenant.Tenant, T) error

func (f defaulter[T]) Default(ctx context.Context, obj T) error {
	t, _ := ctx.Value(tenantKey{}).(*tenant.Tenant)
	return refusal(ctx, func() error { return f(ctx, t, obj) })
}

// Validator returns the handler of a validating webhook. old is nil for a new object.
func Validator[T client.Object](d Admission, f func(ctx context.Context, t *tenant.Tenant, obj, old T) error) http.Handler {
	decoder := admission.NewDecoder(d.Scheme)
	decode := func(raw runtime.RawExtension) (T, error) {
		obj, _ := reflect.TypeAssert[T](reflect.New(reflect.TypeFor[T]().Elem()))
		return obj, decoder.DecodeRaw(raw, obj)
	}
	return d.serve(admission.HandlerFunc(func(ctx context.Context, req admission.Request) admission.Response {
		obj, err := decode(req.Object)
		if err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
		// An old object that cannot be decoded counts as none, or it could never be corrected.
		var old T
		if decoded, err := decode(req.OldObject); err == nil {
			old = decoded
		}
		t, _ := ctx.Value(tenantKey{}).(*tenant.Tenant)
		if err := refusal(ctx, func() error { return f(ctx, t, obj, old) }); err != nil {
			return admission.Denied(err.Error())
		}
		return admission.Allowed("")
	}))
}

// refusal keeps from the tenant all but the words that are marked for it.
func refusal(ctx context.Context, f func() error) error {
	err := async.CatchPanic(f)
	if err == nil {
		return nil
	}
	failure := status.Classify(err)
	if failure.Cause == nil && failure.Message != "" {
		return errors.New(failure.Message)
	}
	req, _ := admission.RequestFromContext(ctx) // serve has put it there.
	reference := fmt.Sprintf("%.8s", req.UID)
	logr.FromContextOrDiscard(ctx).Error(fmt.Errorf("%w (reference %s)", err, reference), "A webhook has failed")
	if failure.Message != "" {
		return fmt.Errorf("%s (reference %s)", failure.Message, reference)
	}
	return fmt.Errorf("the provider could not check this object; its log has the cause under reference %s", reference)
}

func (d Admission) serve(next admission.Handler) http.Handler {
	return &admission.Webhook{
		LogConstructor: func(logr.Logger, *admission.Request) logr.Logger { return d.Log },
		Handler: admission.HandlerFunc(func(ctx context.Context, req admission.Request) admission.Response {
			if req.Operation != admissionv1.Create && req.Operation != admissionv1.Update || onlyFinalizers(req) {
				return admission.Allowed("")
			}
			t, err := d.tenantOf(ctx, req)
			if err != nil {
				return admission.Errored(http.StatusServiceUnavailable, errors.New("the provider does not serve this workspace yet; try again"))
			}
			ctx = logr.NewContext(ctx, t.Logger(d.Log).WithValues("namespace", req.Namespace, "name", req.Name))
			return next.Handle(context.WithValue(admission.NewContextWithRequest(ctx, req), tenantKey{}, t), req)
		}),
	}
}

// tenantOf trusts the annotation of a new object, which kcp overwrites, and otherwise only that of the stored one.
func (d Admission) tenantOf(ctx context.Context, req admission.Request) (t *tenant.Tenant, _ error) {
	raw := req.OldObject.Raw
	if req.Operation == admissionv1.Create {
		raw = req.Object.Raw
	}
	var obj metav1.PartialObjectMetadata
	if err := json.Unmarshal(raw, &obj); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, tenantPatience)
	defer cancel()
	name := tenant.NameOf(d.Export, logicalcluster.From(&obj))
	err := kcpclient.Poll(ctx, func(context.Context) error {
		if t = d.Table.Get(name); t == nil {
			return errors.New("the tenant is unknown")
		}
		return nil
	})
	return t, err
}

// onlyFinalizers lets an object that is no longer valid be finalized.
func onlyFinalizers(req admission.Request) bool {
	var objects [2]map[string]any
	for i, raw := range [][]byte{req.OldObject.Raw, req.Object.Raw} {
		if json.Unmarshal(raw, &objects[i]) != nil {
			return false
		}
		unstructured.RemoveNestedField(objects[i], "metadata", "finalizers")
		unstructured.RemoveNestedField(objects[i], "metadata", "managedFields")
	}
	return reflect.DeepEqual(objects[0], objects[1])
}
