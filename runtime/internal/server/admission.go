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
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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

// tenantWaitTimeout is how long a request waits for a tenant that has only just bound to reach the table.
const tenantWaitTimeout = 5 * time.Second

// Admission holds what the webhooks of one export have in common.
type Admission struct {
	Export string
	Table  *tenant.Table
	Scheme *runtime.Scheme
	Log    logr.Logger
}

// A DefaultFunc modifies an object that a tenant creates or updates.
type DefaultFunc[T client.Object] func(ctx context.Context, t *tenant.Tenant, obj T) error

// A ValidateFunc checks an object that a tenant creates, updates or deletes. old is nil for a new object, and obj for a deletion.
type ValidateFunc[T client.Object] func(ctx context.Context, t *tenant.Tenant, obj, old T) error

// Defaulter returns the handler of a mutating webhook.
func Defaulter[T client.Object](a Admission, f DefaultFunc[T]) http.Handler {
	return a.newWebhook(admission.WithDefaulter(a.Scheme, f).Handler)
}

// Default implements admission.Defaulter.
func (f DefaultFunc[T]) Default(ctx context.Context, obj T) error {
	err := async.CatchPanic(func() error { return f(ctx, tenantFrom(ctx), obj) })
	return errorForTenant(ctx, err)
}

// Validator returns the handler of a validating webhook.
func Validator[T client.Object](a Admission, f ValidateFunc[T]) http.Handler {
	return a.newWebhook(validator[T]{decoder: admission.NewDecoder(a.Scheme), validate: f})
}

type validator[T client.Object] struct {
	decoder  admission.Decoder
	validate ValidateFunc[T]
}

func (v validator[T]) Handle(ctx context.Context, req admission.Request) admission.Response {
	// An old object that cannot be decoded is passed as nil. Otherwise it could never be corrected.
	var obj, old T
	decoded, oldErr := v.decode(req.OldObject)
	if oldErr == nil {
		old = decoded
	}

	if req.Operation != admissionv1.Delete {
		var err error
		if obj, err = v.decode(req.Object); err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
	} else if oldErr != nil || old.GetDeletionTimestamp() != nil {
		return admission.Allowed("") // The object cannot be judged, or its deletion has been allowed already.
	}

	err := errorForTenant(ctx, async.CatchPanic(func() error { return v.validate(ctx, tenantFrom(ctx), obj, old) }))
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &refusal.ErrStatus}}
	}
	if err != nil {
		return admission.Denied(err.Error())
	}
	return admission.Allowed("")
}

func (v validator[T]) decode(raw runtime.RawExtension) (T, error) {
	obj, _ := reflect.TypeAssert[T](reflect.New(reflect.TypeFor[T]().Elem()))
	return obj, v.decoder.DecodeRaw(raw, obj)
}

// errorForTenant returns what a tenant may see of a webhook's error: a refusal, or its Message if it has one.
// Anything else goes to the log, and the tenant gets a reference to that line.
func errorForTenant(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	failure := status.Classify(err)
	if failure.Cause == nil && failure.Message != "" {
		return errors.New(failure.Message)
	}

	if refusal := CallFrom(ctx).refusalForTenant(err); refusal != nil {
		return refusal
	}

	req, _ := admission.RequestFromContext(ctx) // tenantHandler has put it there.
	reference := fmt.Sprintf("%.8s", req.UID)
	logr.FromContextOrDiscard(ctx).Error(fmt.Errorf("%w (reference %s)", err, reference), "A webhook has failed")
	if failure.Message != "" {
		return fmt.Errorf("%s (reference %s)", failure.Message, reference)
	}
	return fmt.Errorf("the provider could not check this object; its log has the cause under reference %s", reference)
}

func (a Admission) newWebhook(next admission.Handler) http.Handler {
	return &admission.Webhook{
		LogConstructor: func(logr.Logger, *admission.Request) logr.Logger { return a.Log },
		Handler:        tenantHandler{Admission: a, next: next},
	}
}

type tenantContextKey struct{}

func tenantFrom(ctx context.Context) *tenant.Tenant {
	t, _ := ctx.Value(tenantContextKey{}).(*tenant.Tenant)
	return t
}

// A tenantHandler finds the tenant of a request, and passes it to the next handler in the context.
type tenantHandler struct {
	Admission
	next admission.Handler
}

func (h tenantHandler) Handle(ctx context.Context, req admission.Request) admission.Response {
	if req.Operation == admissionv1.Connect || changesOnlyFinalizers(req) {
		return admission.Allowed("")
	}
	t, err := h.tenantOf(ctx, req)
	if err != nil {
		return admission.Errored(http.StatusServiceUnavailable, errors.New("the provider does not serve this workspace yet; try again"))
	}

	ctx = logr.NewContext(ctx, t.Logger(h.Log).WithValues("namespace", req.Namespace, "name", req.Name))
	ctx = admission.NewContextWithRequest(ctx, req)
	ctx = context.WithValue(ctx, tenantContextKey{}, t)
	ctx, call := withCall(ctx, req)
	response := h.next.Handle(ctx, req)
	return response.WithWarnings(call.allWarnings()...)
}

// tenantOf finds the tenant by the object's cluster annotation. kcp sets that on a new object. In an update,
// a tenant could forge it, so the stored object's annotation is used.
func (h tenantHandler) tenantOf(ctx context.Context, req admission.Request) (*tenant.Tenant, error) {
	raw := req.OldObject.Raw
	if req.Operation == admissionv1.Create {
		raw = req.Object.Raw
	}
	var obj metav1.PartialObjectMetadata
	if err := json.Unmarshal(raw, &obj); err != nil {
		return nil, err
	}
	name := tenant.NameOf(h.Export, logicalcluster.From(&obj))

	ctx, cancel := context.WithTimeout(ctx, tenantWaitTimeout)
	defer cancel()
	var found *tenant.Tenant
	err := kcpclient.Poll(ctx, func(context.Context) error {
		found = h.Table.Get(name)
		if found == nil {
			return errors.New("the tenant is unknown")
		}
		return nil
	})
	return found, err
}

// changesOnlyFinalizers reports whether an update only adds or removes finalizers. Such an update is always
// allowed, so that an object which is no longer valid can still be deleted.
func changesOnlyFinalizers(req admission.Request) bool {
	before, err := withoutFinalizers(req.OldObject.Raw)
	if err != nil {
		return false
	}
	after, err := withoutFinalizers(req.Object.Raw)
	if err != nil {
		return false
	}
	return reflect.DeepEqual(before, after)
}

func withoutFinalizers(raw []byte) (map[string]any, error) {
	var content map[string]any
	if err := json.Unmarshal(raw, &content); err != nil {
		return nil, err
	}
	unstructured.RemoveNestedField(content, "metadata", "finalizers")
	unstructured.RemoveNestedField(content, "metadata", "managedFields") // These change with every write.
	return content, nil
}
