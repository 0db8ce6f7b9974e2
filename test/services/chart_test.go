package services

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	tenancyapi "github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// This stands in for the Prometheus operator's CRD, and checks no field.
const serviceMonitors = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servicemonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: ServiceMonitor, plural: servicemonitors}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

const stockConfigMap = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: stock}, data: {inventory.yaml: 'instances: [{id: m-1, offering: small}]'}}"

func TestChartWithEveryMountAndAStandby(t *testing.T) {
	t.Parallel()
	s, certificates := newSite(t), t.TempDir()
	must(t, launcher.WriteCertificate(certificates))
	tls := map[string]string{}
	for _, name := range []string{"tls.crt", "tls.key", "ca.crt"} {
		tls[name] = file(t, filepath.Join(certificates, name))
	}
	s.secret("tls", tls)
	s.secret("compute", map[string]string{"admin.conf": file(t, kcptest.Kubeconfig(t, s.Config))})
	s.apply(stockConfigMap)
	s.apply(serviceMonitors).await("{.status.conditions[*].reason}", ".*InitialNamesAccepted.*")
	must(t, s.install("bindery", `
settings: {workers: 4, workspaces: ["root:**", "!root:test-*"], installation: "$(HOME): #1"}
inventory: {configMapName: stock}
backends: {compute: {secretName: compute, key: admin.conf}}
tenancy: {kubeconfig: {secretName: kcp}}
endpoints: {kubeconfig: {secretName: kcp}, hosts: {"127.0.0.1:1": "127.0.0.1:2"}}
webhooks: {secretName: tls}
gateway: {secretName: tls, service: {type: NodePort, annotations: {a: b}}}
metrics: {enabled: true, secretName: tls, authorize: true, serviceMonitor: {enabled: true, tokenSecretName: scraper, labels: {release: main}}}
tolerations: [{operator: Exists}]
nodeSelector: {pool: "1"}
podLabels: {team: a}
extraEnv: [{name: BINDERY_LOG_LEVEL, value: info}]
`).Is(0, "exec deployment/bindery -- /bindery doctor"))
	s.object("policy/v1", "PodDisruptionBudget", "bindery").is("{.spec.maxUnavailable}", "1")
	s.object("v1", "Service", "bindery-gateway").is("{.spec.type} {.spec.ports[0].targetPort}", "NodePort gateway")
	s.object("monitoring.coreos.com/v1", "ServiceMonitor", "bindery").is("{.spec.endpoints[0].scheme} {.spec.endpoints[0].honorLabels}", "https true")

	pods := s.start("bindery")
	pods[0].daemon.AwaitOutput(t, `"endpoint-kubeconfig":`, `127.0.0.1:1=127.0.0.1:2`)
	pods[0].daemon.AwaitOutput(t, `"installation":"$(HOME): #1"`, fmt.Sprintf(`"webhook-url":"https://bindery-webhooks.%s.svc:9443"`, s.namespace))
	s.provider.apply(smallOffering).await("{.status.free}", "1")
	for _, p := range pods {
		g := &gateway{seller: &seller{operator: &operator{place: s.provider}}, address: p.addresses["gateway"], certificates: certificates}
		g.admit("north")
		g.awaitAnswer("north", "ListOfferings", "{}", "200", `"small"`)
	}
	must(t, pods[1].exec("status").Is(0, "capacity.bindery.dev", "tenancy.bindery.dev"))
	for _, p := range pods {
		if code := p.daemon.Signal(t, syscall.SIGTERM); code != 0 || strings.Contains(p.daemon.Output(), "forbidden") {
			t.Errorf("it lacked a right, or exited with %d", code)
		}
	}

	t.Log("the mode changes only once the replicas are stopped")
	must(t, s.install("bindery", "mode: ActiveActive").Is(1, "scale deployment/bindery --replicas=0"))
	must(t, s.install("bindery", "settings: {leader-elect-name: other}").Is(1, "under the Lease default/bindery"))
	s.object("apps/v1", "Deployment", "bindery").merge("spec: {replicas: 0}")
	must(t, s.install("bindery", "mode: ActiveActive").Is(0))
}

func TestChartActiveActive(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply(stockConfigMap)
	must(t, s.install("a", "mode: ActiveActive\nmetrics: {enabled: true}\ninventory: {configMapName: stock}").Is(0))

	t.Log("with the rights of another mode, a rollout does not go on")
	early := s.pods("a-bindery")[0]
	s.grant(early, "standby", "--replica-count=0")
	early.daemon = program.Start(t, append(early.env, early.Args...)...)
	kcptest.Eventually(t, func() error {
		_, err := program.Get(t, early.addresses["probes"], early.ReadinessProbe.HTTPGet.Path)
		return program.Contains(fmt.Sprint(err), "bindery-bucket-", "forbidden")
	})
	early.daemon.Signal(t, syscall.SIGTERM)

	pods := s.start("a-bindery")
	for i, p := range pods {
		kcptest.Eventually(t, func() error {
			body, _ := program.Get(t, p.addresses["metrics"], "/metrics")
			return program.Contains(body, fmt.Sprintf(`bindery_lease_held{lease="bindery-bucket-%d"} 1`, 14+i))
		})
	}
	t.Run("the dashboard and the alerts name only what is exported", func(t *testing.T) { checkMonitoring(t, s.provider, pods) })
}

func TestChartBesideAShard(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	must(t, s.install("bindery-root", fmt.Sprintf("providers: [tenancy]\nreplicas: 1\nshard: {url: %q}", kcptest.Shared(t).URL())).Is(0))
	must(t, s.install("bindery-west", "providers: [tenancy]\nshard: {partition: west}\ninventory: {claimName: stock}").Is(0))
	s.object("policy/v1", "PodDisruptionBudget", "bindery-root").is(name, gone)
	only := s.start("bindery-root")[0]
	(&kcptest.Export{Name: tenancyapi.Export, Provider: s.provider.Workspace}).Tenant(t)
	only.awaitDoctor("ok    leader", "ok    export tenancy.bindery.dev: shard or partition")

	t.Log("a release for a mistyped shard is not ready, and its doctor finds the tenants that nobody serves")
	only.daemon.Signal(t, syscall.SIGTERM)
	must(t, s.install("bindery-typo", fmt.Sprintf("providers: [tenancy]\nreplicas: 1\nshard: {url: 'https://%s'}", program.FreeAddress(t))).Is(0))
	typo := s.launch("bindery-typo")[0]
	kcptest.Eventually(t, func() error {
		_, err := program.Get(t, typo.addresses["probes"], "/readyz")
		return program.Contains(fmt.Sprint(err), "none of its endpoints", "cannot reach")
	})
	must(t, typo.exec("doctor").Is(1, "no replica serves the shard"))
}

func TestChartNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"replicaCount: 2": "replicaCount",
		"shard: null":     "shard",
		"podDisruptionBudget: {maxUnavailable: half}": "maxUnavailable",
		"mode: Leader":                                        "mode",
		"workspace: root/provider":                            "workspace",
		"kubeconfig: {secretName: ''}":                        "secretName",
		"image: {tag: ''}":                                    "image.tag or image.digest",
		"settings: {shard: x}":                                "settings.shard is the chart's",
		"shard: {url: 'https://a.example.com', partition: a}": "choose one",
		"metrics: {serviceMonitor: {enabled: true}}":          "need metrics.enabled",
		"metrics: {enabled: true, authorize: true}":           "sent unencrypted",
	} {
		must(t, helm(t, values, "template", "--kube-version=1.36.0").Is(1, want))
	}
}

func TestSystemdUnitHasValidSettings(t *testing.T) {
	t.Parallel()
	command := regexp.MustCompile(`ExecStart=\S+ (.*)`).FindStringSubmatch(file(t, "../../deploy/systemd/bindery.service", "/etc/bindery/", "../../deploy/systemd/"))[1]
	missing := filepath.Join(t.TempDir(), "kubeconfig")
	// Wrong settings would end it with 2, before it looks for that.
	args := append(strings.Fields(command), "--kubeconfig", missing, "--metrics-bind-address=0", "--health-probe-bind-address=0")
	must(t, program.Run(t, args...).Is(1, missing+" does not exist"))

	if strings.Contains(file(t, "../../deploy/systemd/bindery.service"), "RestartPreventExitStatus") {
		t.Error("the unit must also restart after a panic, which exits with 2")
	}
}
