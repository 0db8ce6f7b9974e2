package services

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	capacityv1alpha1 "github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	tenancyapi "github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/internal/manifest"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
)

// A place is a workspace, or a namespace of the backend.
type place struct {
	*kcptest.Workspace
	t         testing.TB
	client    client.WithWatch
	namespace string
}

func placeOf(t testing.TB, w *kcptest.Workspace) *place {
	return &place{w, t, w.Client(t, capacityv1alpha1.AddToScheme, tenancyapi.AddToScheme), metav1.NamespaceDefault}
}

// An object is a handle on one that may not exist yet.
type object struct {
	*unstructured.Unstructured
	*place
}

func (p *place) object(apiVersion, kind, name string) object {
	return object{&unstructured.Unstructured{Object: map[string]any{
		"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": name, "namespace": p.namespace},
	}}, p}
}

// apply creates or replaces the objects of a text, and returns the last.
func (p *place) apply(text string) (last object) {
	p.t.Helper()
	objects, err := manifest.Read("test", strings.NewReader(text))
	must(p.t, err)
	for _, obj := range objects {
		obj.SetNamespace(p.namespace)
		last = p.object(obj.GetAPIVersion(), obj.GetKind(), obj.GetName())
		kcptest.Eventually(p.t, func() error {
			if last.read() != nil {
				return p.client.Create(p.t.Context(), obj.DeepCopy())
			}
			for field, value := range obj.Object {
				if field != "metadata" {
					last.Object[field] = value
				}
			}
			return p.client.Update(p.t.Context(), last.Unstructured)
		})
	}
	return last
}

func (p *place) secret(name string, data map[string]string) {
	p.t.Helper()
	must(p.t, p.client.Create(p.t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.namespace, Name: name}, StringData: data}))
}

func (o object) read() error {
	return o.client.Get(o.t.Context(), client.ObjectKeyFromObject(o), o.Unstructured)
}

func (o object) merge(format string, args ...any) {
	o.t.Helper()
	patch, err := yaml.YAMLToJSON(fmt.Appendf(nil, format, args...))
	if must(o.t, err); strings.HasPrefix(format, "status:") {
		must(o.t, o.client.Status().Patch(o.t.Context(), o.Unstructured, client.RawPatch(types.MergePatchType, patch)))
	} else {
		must(o.t, o.client.Patch(o.t.Context(), o.Unstructured, client.RawPatch(types.MergePatchType, patch)))
	}
}

// refuses tries some changes of the spec, one at a time.
func (o object) refuses(changes ...string) {
	o.t.Helper()
	for _, change := range changes {
		patch, err := yaml.YAMLToJSON([]byte("spec: {" + change + "}"))
		must(o.t, err)
		if err := o.client.Patch(o.t.Context(), o.DeepCopy(), client.RawPatch(types.MergePatchType, patch)); !apierrors.IsInvalid(err) {
			o.t.Errorf("%s of a %s gives %v", change, o.GetKind(), err)
		}
	}
}

func (o object) remove() {
	o.t.Helper()
	must(o.t, o.client.Delete(o.t.Context(), o.Unstructured))
}

// get reads the object again, and fills in a template as kubectl's -o jsonpath does.
func (o object) get(template string) string {
	o.t.Helper()
	if err := o.read(); err != nil {
		return string(apierrors.ReasonForError(err))
	}
	var out strings.Builder
	path := jsonpath.New("").AllowMissingKeys(true)
	must(o.t, errors.Join(path.Parse(template), path.Execute(&out, o.Object)))
	return out.String()
}

// await waits until the template gives text that matches a pattern whole.
func (o object) await(template, pattern string) object {
	o.t.Helper()
	kcptest.Eventually(o.t, func() error {
		if got := o.get(template); !regexp.MustCompile("(?s)^" + pattern + "$").MatchString(got) {
			return fmt.Errorf("%s %s: %s is %q, want %q; the status is %v", o.GetKind(), o.GetName(), template, got, pattern, o.Object["status"])
		}
		return nil
	})
	return o
}

// is checks at once.
func (o object) is(template, want string) {
	o.t.Helper()
	if got := o.get(template); got != want {
		o.t.Fatalf("%s %s: %s is %q, want %q", o.GetKind(), o.GetName(), template, got, want)
	}
}

const name, gone = "{.metadata.name}", "NotFound"

// says waits for a Ready condition of the current generation, with a reason and a part of its message.
func (o object) says(reason, part string) object {
	o.t.Helper()
	o.await(name, regexp.QuoteMeta(o.GetName()))
	const ready = `.status.conditions[?(@.type=="Ready")]`
	return o.await("{"+ready+".observedGeneration} {"+ready+".reason} {"+ready+".message}", o.get("{.metadata.generation}")+" "+reason+" .*"+regexp.QuoteMeta(part)+".*")
}
