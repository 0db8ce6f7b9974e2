package soak

import (
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
	{"slice deleted", func(s *soak) {
		s.must(s.export.Provider.Client(s).Delete(s.Context(), &apisv1alpha1.APIExportEndpointSlice{ObjectMeta: metav1.ObjectMeta{Name: s.export.Name}}))
		s.linger()
		s.export.Provider.Publish(s, widgets(s.fields))
	}},
	{"new schema", func(s *soak) {
		s.fields++
		_, err := publish.Options{Wait: -1}.Apply(s.Context(), s.export.Provider.Config, widgets(s.fields))
		s.must(err)
		s.linger()
	}},
	{"claim rejected", func(s *soak) {
		t := pick(s, s.tenants[:3])
		t.answerClaims(apisv1alpha1.ClaimRejected)
		s.linger()
		t.answerClaims(apisv1alpha1.ClaimAccepted)
	}},
	{"undecodable object", func(s *soak) {
		t, odd := pick(s, s.tenants[:3]), &unstructured.Unstructured{}
		odd.SetGroupVersionKind(api.GroupVersion.WithKind("Widget"))
		odd.SetNamespace(metav1.NamespaceDefault)
		odd.SetName("odd")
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
		time.Sleep(time.Second)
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
