package soak

import (
	"fmt"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

// Each fault lasts for a while, and is over when its function returns.
var faults = []struct {
	name string
	run  func(*soak)
}{
	{"kill -9", func(s *soak) { s.restart((*replica).kill) }},
	{"SIGTERM", func(s *soak) { s.restart((*replica).terminate) }},
	{"refused", func(s *soak) { s.obstruct((*kcptest.Proxy).Refuse) }},
	{"stalled", func(s *soak) { s.obstruct((*kcptest.Proxy).Stall) }},
	{"cut", func(s *soak) { pick(s, s.replicas).proxy.Cut(); s.linger() }},
	{"silent", func(s *soak) { pick(s, s.replicas).proxy.Silence(); s.linger() }},
	{"slow", func(s *soak) {
		proxy := pick(s, s.replicas).proxy
		proxy.Delay(200 * time.Millisecond)
		s.linger()
		proxy.Heal()
	}},
	{"credentials rotated", func(s *soak) { pick(s, s.replicas).rotate(); s.linger() }},
	{"kcp killed", func(s *soak) {
		s.server.Stop()
		s.replicas[0].awaitComplaint()
		s.server.Restart(s)
	}},
	{"kcp killed after a burst of creates", func(s *soak) {
		s.createVaults(15)
		s.server.Restart(s)
		s.awaitVaults()
	}},
	{"kcp restored", (*soak).restoreKCP},
	{"killed during deletions", func(s *soak) {
		s.createVaults(6)
		s.awaitVaults()
		for range 6 {
			s.deleteVault(s.random.IntN(len(s.vaults)))
		}
		for _, r := range s.replicas[1:] {
			r.kill()
		}
		for _, r := range s.replicas[1:] {
			r.start()
		}
	}},
	{"claim narrowed", func(s *soak) {
		widen := pick(s, s.tenants[:3]).narrowClaim()
		s.linger()
		widen()
	}},
	{"slice deleted", func(s *soak) {
		s.must(s.export.Provider.Client(s).Delete(s.Context(), &apisv1alpha1.APIExportEndpointSlice{ObjectMeta: metav1.ObjectMeta{Name: s.export.Name}}))
		s.linger()
		s.export.Provider.Publish(s, widgets(s.fields))
	}},
	{"export deleted", func(s *soak) {
		admin, export := s.export.Provider.Client(s), &apisv1alpha1.APIExport{ObjectMeta: metav1.ObjectMeta{Name: s.export.Name}}
		s.must(admin.Delete(s.Context(), export))
		s.replicas[0].awaitComplaint()
		s.export.Provider.Publish(s, widgets(s.fields))
	}},
	{"watches denied", func(s *soak) {
		r := pick(s, s.replicas)
		s.must(s.export.Provider.Client(s).Delete(s.Context(), r.rights))
		r.rights = nil
		s.linger()
		r.proxy.Cut()
		r.awaitComplaint()
		r.rotate()
	}},
	{"replica count changed", func(s *soak) {
		r := s.replicas[2]
		for _, r.count = range []int{3, 2} {
			r.terminate()
			r.start()
			s.replicas[1].terminate()
			s.linger()
			s.replicas[1].start()
		}
	}},
	{"new schema", func(s *soak) {
		s.fields++
		_, err := publish.Options{Wait: -1}.Apply(s.Context(), s.export.Provider.Config, widgets(s.fields))
		s.must(err)
		t, field := s.tenants[0], fmt.Sprint("field", s.fields-1)
		w := rawWidget(taken)
		kept := func(err error) error {
			if spec, _ := w.Object["spec"].(map[string]any); err == nil && spec[field] != "new" {
				return fmt.Errorf("%s is missing from %v", field, spec)
			}
			return err
		}
		t.persist(func() error {
			return kept(t.client.Patch(s.Context(), w, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{%q:"new"}}`, field))))
		})
		t.persist(func() error {
			return t.client.Status().Patch(s.Context(), w, client.RawPatch(types.MergePatchType, []byte(`{"status":{"echo":"to be written again"}}`)))
		})
		s.linger()
		s.must(kept(t.client.Get(s.Context(), client.ObjectKeyFromObject(w), w)))
	}},
	{"claim rejected", func(s *soak) {
		t := pick(s, s.tenants[:3])
		t.answerClaims(apisv1alpha1.ClaimRejected)
		s.linger()
		t.answerClaims(apisv1alpha1.ClaimAccepted)
	}},
	{"undecodable object", func(s *soak) {
		t, odd := pick(s, s.tenants[:3]), rawWidget("odd")
		odd.Object["spec"] = map[string]any{"period": "a fortnight"}
		t.persist(func() error { return t.client.Create(s.Context(), odd) })
		s.linger()
		t.persist(func() error { return t.client.Delete(s.Context(), odd) })
	}},
}

// linger goes on with the changes for up to 20 s, which is longer than a Lease lasts.
func (s *soak) linger() {
	for range 1 + s.random.IntN(20) {
		s.churn(3)
		time.Sleep(time.Second) // Paces the changes, and so sets how long the fault lasts.
	}
}

func (s *soak) restart(stop func(*replica)) {
	r := pick(s, s.replicas[1:])
	stop(r)
	s.linger()
	r.start()
}

func (s *soak) obstruct(block func(*kcptest.Proxy)) {
	r := pick(s, s.replicas)
	block(r.proxy)
	s.linger()
	r.awaitComplaint()
	r.proxy.Heal()
}

func rawWidget(name string) *unstructured.Unstructured {
	w := &unstructured.Unstructured{}
	w.SetGroupVersionKind(api.GroupVersion.WithKind("Widget"))
	w.SetNamespace(metav1.NamespaceDefault)
	w.SetName(name)
	return w
}
