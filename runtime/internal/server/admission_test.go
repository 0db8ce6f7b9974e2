package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/kcp-dev/logicalcluster/v3"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
	"github.com/bindery-kcp/bindery/runtime/internal/test/faketenant"
)

func widgetIn(t *testing.T, cluster, value string, finalizers ...string) runtime.RawExtension {
	t.Helper()
	widget := fakekcp.NewWidget("w", value)
	widget.SetGroupVersionKind(fakekcp.WidgetKind)
	widget.Annotations = map[string]string{logicalcluster.AnnotationKey: cluster}
	widget.Finalizers = finalizers
	raw, err := json.Marshal(widget)
	if err != nil {
		t.Fatal(err)
	}
	return runtime.RawExtension{Raw: raw}
}

func review(t *testing.T, h http.Handler, old, obj runtime.RawExtension) admission.Response {
	t.Helper()
	req := admissionv1.AdmissionRequest{UID: "12345678-abcd", Operation: admissionv1.Update, OldObject: old, Object: obj}
	if old.Raw == nil {
		req.Operation = admissionv1.Create
	}
	hook, _ := h.(*admission.Webhook)
	return hook.Handle(t.Context(), admission.Request{AdmissionRequest: req})
}

func newAdmission(t *testing.T) Admission {
	env := faketenant.New(t)
	env.Engage("a")
	env.Engage("b")
	return Admission{Export: fakekcp.Export, Table: env.Table, Scheme: fakekcp.Scheme, Log: env.Log.Logger()}
}

func validateByValue(_ context.Context, of *tenant.Tenant, obj, _ *fakekcp.Widget) error {
	switch obj.Spec.Value {
	case "refused":
		return &status.Error{Class: status.Stalled, Message: "Not in " + of.Path.String()}
	case "fails":
		return errors.New("the password is hunter2")
	case "panics":
		panic("the password is hunter2")
	default:
		return nil
	}
}

func TestValidator(t *testing.T) {
	const generic = "the provider could not check this object; its log has the cause under reference 12345678"
	var none runtime.RawExtension
	for reason, c := range map[string]struct {
		old, obj   runtime.RawExtension
		wantDenial string
	}{
		"a valid object":                       {old: none, obj: widgetIn(t, "a", "")},
		"a message reaches the tenant":         {old: none, obj: widgetIn(t, "a", "refused"), wantDenial: "Not in root:a"},
		"any other error does not":             {old: none, obj: widgetIn(t, "a", "fails"), wantDenial: generic},
		"nor does a panic":                     {old: none, obj: widgetIn(t, "a", "panics"), wantDenial: generic},
		"an update cannot name another tenant": {old: widgetIn(t, "a", ""), obj: widgetIn(t, "b", "refused"), wantDenial: "Not in root:a"},
		"an invalid object can be finalized":   {old: widgetIn(t, "a", "refused", "example.com/f"), obj: widgetIn(t, "a", "refused")},
		"an unknown workspace is told to retry": {
			old:        none,
			obj:        widgetIn(t, "unknown", ""),
			wantDenial: "the provider does not serve this workspace yet; try again",
		},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got := review(t, Validator(newAdmission(t), validateByValue), c.old, c.obj)
				if got.Allowed != (c.wantDenial == "") || got.Result.Message != c.wantDenial {
					t.Errorf("allowed: %t, with the message %q", got.Allowed, got.Result.Message)
				}
			})
		})
	}
}

func TestDefaulterPatchesForItsTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := Defaulter(newAdmission(t), func(_ context.Context, of *tenant.Tenant, obj *fakekcp.Widget) error {
			obj.Spec.Value = of.Path.String()
			return nil
		})
		got := review(t, h, runtime.RawExtension{}, widgetIn(t, "b", ""))
		if want := `[{"op":"add","path":"/spec/value","value":"root:b"}]`; string(got.Patch) != want {
			t.Errorf("got the patch %s, want %s", got.Patch, want)
		}
	})
}
