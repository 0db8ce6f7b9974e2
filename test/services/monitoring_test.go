package services

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"

	capacityv1alpha1 "github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	tenancyapi "github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/providers/blueprint"
	syncprovider "github.com/bindery-kcp/bindery/providers/sync"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

var (
	// notMetrics matches the parts of PromQL that have names of labels and functions, and its keywords.
	notMetrics = regexp.MustCompile(`\{[^}]*\}|\[[^]]*\]|\b(by|on) \([^)]*\)|\w+\(|\b(sum|min|max|group|and|unless)\b`)
	labelLists = regexp.MustCompile(`\b(?:by|on) \(([^)]*)\)|(\w+)=~?"|\{\{(\w+)\}\}|\$labels\.(\w+)`)
	identifier = regexp.MustCompile(`\b[a-z]\w*`)
)

// A query is an expression, and the text in which its labels are shown.
type query struct{ Expr, LegendFormat string }

func queries(t *testing.T) (all []query) {
	var dashboard struct{ Panels []struct{ Targets []query } }
	var alerts struct {
		Groups []struct {
			Rules []struct {
				Expr        string
				Annotations struct{ Summary string }
			}
		}
	}
	must(t, json.Unmarshal([]byte(file(t, "../../deploy/monitoring/dashboard.json")), &dashboard))
	must(t, yaml.Unmarshal([]byte(file(t, "../../deploy/monitoring/alerts.yaml")), &alerts))
	for _, panel := range dashboard.Panels {
		all = append(all, panel.Targets...)
	}
	if len(all) == 0 || len(alerts.Groups[0].Rules) == 0 {
		t.Fatal("found no panel, or no rule")
	}
	for _, rule := range alerts.Groups[0].Rules {
		all = append(all, query{rule.Expr, rule.Annotations.Summary})
	}
	return all
}

// check wants a series for each metric, and each label on one of those.
func (q query) check(scraped string) (err error) {
	var series string
	for _, metric := range identifier.FindAllString(notMetrics.ReplaceAllString(q.Expr, " "), -1) {
		line := regexp.MustCompile(`(?m)^` + metric + `[{ ].*`).FindString(scraped)
		if series += line; line == "" {
			err = errors.Join(err, fmt.Errorf("%s is not exported", metric))
		}
	}
	for _, match := range labelLists.FindAllStringSubmatch(q.Expr+q.LegendFormat, -1) {
		for _, label := range identifier.FindAllString(fmt.Sprint(match[1:]), -1) {
			if !slices.Contains([]string{"job", "instance", "namespace"}, label) && !regexp.MustCompile(`[{,]`+label+`=`).MatchString(series) {
				err = errors.Join(err, fmt.Errorf("%s has no label %s", q.Expr, label))
			}
		}
	}
	return err
}

func startReplicaWithBackend(t *testing.T) (metricsAddress string) {
	o := newOperator(t, blueprint.Provider)
	metricsAddress = program.FreeAddress(t)
	o.replica("--backend=compute="+kcptest.Kubeconfig(t, kcptest.Backend(t)), "--metrics-bind-address="+metricsAddress)
	o.offer(vaults("1.0.0", "v1", "compute") + "  rollout: {}\n")
	return metricsAddress
}

// checkMonitoring gives the replicas one of each thing that has a gauge. Counters of failures must be there without a failure.
func checkMonitoring(t *testing.T, provider *place, pods []*pod) {
	provider, tenant := placeOf(t, provider.Workspace), placeOf(t, kcptest.Shared(t).Workspace(t))
	provider.apply(smallOffering)
	provider.apply(fmt.Sprintf(`---
{apiVersion: %[1]s, kind: Peer, metadata: {name: south}, spec: {seller: {url: "https://%[2]s", secretName: missing}}}
---
{apiVersion: %[1]s, kind: TenantCluster, metadata: {name: acme}, spec: {workspace: "root:acme", secretName: missing}}`, capacityAPI, program.FreeAddress(t)))
	for _, export := range []string{capacityv1alpha1.Export, tenancyapi.Export} {
		tenant.Bind(t, &kcptest.Export{Name: export, Provider: provider.Workspace})
	}
	tenant.apply("---\n{apiVersion: " + capacityAPI + ", kind: Discovery, metadata: {name: failing}, spec: {selector: {matchLabels: {'no label': x}}}}")
	syncAddress := program.FreeAddress(t)
	newOperator(t, syncprovider.Provider).replica("--metrics-bind-address=" + syncAddress)
	addresses := []string{startReplicaWithBackend(t), syncAddress}
	for _, p := range pods {
		addresses = append(addresses, p.addresses["metrics"])
	}

	all := queries(t)
	kcptest.Eventually(t, func() (err error) {
		scraped := "up{} 1\n" // Prometheus adds this one.
		for _, address := range addresses {
			body, _ := program.Get(t, address, "/metrics")
			scraped += body
		}
		for _, q := range all {
			err = errors.Join(err, q.check(scraped))
		}
		return err
	})
}

func TestAQueryOfWhatIsNotExportedIsNoticed(t *testing.T) {
	const scraped = "up{export=\"a\"} 1\n"
	for q, valid := range map[query]bool{
		{`sum by (job, export) (rate(up{export=~"x"}[5m])) > 0`, "{{export}}"}: true,
		{"up unless down", ""}: false, {"sum by (kind) (up)", ""}: false, {`up{kind="a"}`, ""}: false, {"up", "{{ $labels.kind }}"}: false,
	} {
		if err := q.check(scraped); (err == nil) != valid {
			t.Errorf("%v: got %v", q, err)
		}
	}
}
