package services

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
)

// A noise is something that tenants do. start prepares it. repeat, if it is not nil, is then called every period.
type noise struct {
	name  string
	start func(*neighbourhood) (repeat func(), period time.Duration, cleanUp func())
}

var noises = []noise{
	{"Edits two bindings, 4 times a second", editTwoBindings},
	{"200 objects fail on a third party", failOnThirdParty},
	{"Undoes a child, 10 times a second", undoChild},
	{"Edits an instance with a runaway expression, once a second", runAway},
	{"200 objects have `NameTaken`", takeNames},
	{"Buys and releases every 2 s, beside 100 Discoveries", buyAndRelease},
	{"Three tenants' webhooks hang", hangWebhooks},
	{"Unbinds and binds every 3 s, with three hooks", unbindAndBind},
	{"Feeds a slow `Map`, 20 times a second", floodMap},
}

func (p *place) binding(export string) object {
	return p.object("apis.kcp.io/v1alpha1", "APIBinding", export)
}

// leave unbinds, which ends a noise that comes from the tenant's objects.
func (p *place) leave(export string) func() {
	return func() {
		p.binding(export).remove()
		p.binding(export).await(name, gone)
	}
}

func (p *place) configMap(name string) object {
	return p.apply(fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}", name))
}

func (o object) touch() { o.merge("metadata: {labels: {edit: '%d'}}", time.Now().UnixNano()) }

func editTwoBindings(n *neighbourhood) (func(), time.Duration, func()) {
	tenant := n.tenant("widgets")
	second := tenant.apply(fmt.Sprintf(
		"---\n{apiVersion: apis.kcp.io/v1alpha1, kind: APIBinding, metadata: {name: second}, spec: {reference: {export: {path: '%s', name: widgets}}}}",
		n.Path))
	edit := func() {
		tenant.binding("widgets").touch()
		second.touch()
	}
	return edit, 500 * time.Millisecond, second.remove
}

func failOnThirdParty(n *neighbourhood) (func(), time.Duration, func()) {
	tenant := n.tenant("widgets")
	for i := range 200 {
		tenant.widget(fmt.Sprint("w", i), "third party")
	}
	return nil, 0, tenant.leave("widgets")
}

func undoChild(n *neighbourhood) (func(), time.Duration, func()) {
	tenant := n.tenant("widgets")
	tenant.widget("w", "ours").says("Reconciled", "")
	undo := func() { tenant.object("v1", "ConfigMap", "w").merge("data: {value: theirs}") }
	return undo, 100 * time.Millisecond, tenant.leave("widgets")
}

const runawayBlueprint = `
apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata: {name: runaways}
spec:
  version: 1.0.0
  api:
    group: noise.example.com
    version: v1
    kind: Runaway
    schema: {type: object, properties: {l: {type: array, items: {type: integer}}}}
  resources:
  - id: card
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: card}
      data: {size: "${string(schema.spec.l.map(a, schema.spec.l).flatten().size())}"}
`

func runAway(n *neighbourhood) (func(), time.Duration, func()) {
	n.offer(runawayBlueprint)
	tenant := n.tenant("runaways")
	instance := tenant.apply(fmt.Sprintf(
		"---\n{apiVersion: noise.example.com/v1, kind: Runaway, metadata: {name: r}, spec: {l: [%s]}}", strings.Repeat("1, ", 5000)))
	instance.says("RenderFailed", "limit exceeded")
	return instance.touch, time.Second, tenant.leave("runaways")
}

func takeNames(n *neighbourhood) (func(), time.Duration, func()) {
	tenant := n.tenant("widgets")
	for i := range 200 {
		tenant.configMap(fmt.Sprint("w", i))
		tenant.widget(fmt.Sprint("w", i), "ours")
	}
	return nil, 0, tenant.leave("widgets")
}

func buyAndRelease(n *neighbourhood) (func(), time.Duration, func()) {
	watcher, buyer := n.buyer(), n.buyer()
	for i := range 100 {
		watcher.apply(fmt.Sprintf("---\n{apiVersion: %s, kind: Discovery, metadata: {name: d%d}, spec: {}}", capacityAPI, i))
	}
	buy := func() {
		reservation := buyer.reserve("mine", "count: 1, purchase: true").phase("Purchased")
		time.Sleep(time.Second)
		reservation.remove()
		reservation.await(name, gone)
	}
	return buy, time.Second, watcher.leave("capacity.bindery.dev")
}

func hangWebhooks(n *neighbourhood) (func(), time.Duration, func()) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body) // Only then does the server notice that the caller has gone.
		<-req.Context().Done()
	}))
	ca := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	var tenants []*place
	for range 3 {
		tenant := n.tenant("widgets")
		tenant.apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: hangs}
webhooks:
- name: hangs.example.com
  clientConfig: {url: "%s", caBundle: %s}
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 30
`, server.URL, ca))
		tenants = append(tenants, tenant)
	}
	time.Sleep(3 * time.Second) // kcp takes a moment to put the webhooks into force.
	for _, tenant := range tenants {
		for i := range 20 {
			tenant.widget(fmt.Sprint("w", i), "ours")
		}
	}
	return nil, 0, func() {
		for _, tenant := range tenants {
			tenant.leave("widgets")()
		}
		server.CloseClientConnections()
		server.Close()
	}
}

func unbindAndBind(n *neighbourhood) (func(), time.Duration, func()) {
	tenant := n.tenant("widgets")
	rebind := func() {
		tenant.leave("widgets")()
		time.Sleep(1500 * time.Millisecond)
		tenant.Bind(n.t, &kcptest.Export{Name: "widgets", Provider: n.Workspace})
	}
	return rebind, 1500 * time.Millisecond, tenant.leave("widgets")
}

func floodMap(n *neighbourhood) (func(), time.Duration, func()) {
	tenant := n.tenant("widgets")
	return tenant.configMap("flood").touch, 50 * time.Millisecond, tenant.leave("widgets")
}
