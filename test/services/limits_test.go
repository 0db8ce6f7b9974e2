package services

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/test/internal/program"
)

// installedBanners returns the names of the Banners that have their ConfigMap.
func (p *place) installedBanners() []string {
	p.t.Helper()
	var cards corev1.ConfigMapList
	must(p.t, p.client.List(p.t.Context(), &cards, client.HasLabels{"blueprints.bindery.dev/instance"}))
	var names []string
	for _, card := range cards.Items {
		names = append(names, card.Name)
	}
	return names
}

func TestALimitHoldsWhateverATenantDoes(t *testing.T) {
	o := blueprintOperator(t)
	start := func() *program.Daemon {
		return o.replica("--leader-elect", "--leader-elect-lease-duration=6s", "--leader-elect-renew-deadline=5s")
	}
	leader := start()
	o.apply("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: banner}, data: {text: one}}")
	o.offer(banners("1.0.0"))
	veteran, greedy := o.tenant("banners"), o.tenant("banners")
	for _, name := range []string{"a", "b", "c"} {
		veteran.banner(name, "").says("Reconciled", "")
	}
	installedAre := func(p *place, want int) {
		t.Helper()
		if got := p.installedBanners(); len(got) != want {
			t.Fatalf("installed are %v, want %d", got, want)
		}
	}

	t.Log("a new limit removes nothing")
	o.offer(banners("1.0.0", "limits: {instancesPerTenant: 2}"))
	o.awaitRecords(2, client.MatchingLabels{"bindery.dev/record": "limit"})
	late := veteran.banner("late", "").says("QuotaExceeded", "limit of 2")
	o.offer(banners("1.1.0", "limits: {instancesPerTenant: 2}"))
	for _, name := range []string{"a", "b", "c"} {
		veteran.object("fleet.example.com/v1", "Banner", name).await(installedVersion, "1.1.0")
	}

	t.Log("it holds for instances that arrive at once, look installed, and meet a failover")
	start()
	var creates errgroup.Group
	var all []object
	for i := range 12 {
		banner := greedy.object("fleet.example.com/v1", "Banner", fmt.Sprint("b", i))
		banner.Object["spec"] = map[string]any{}
		banner.SetFinalizers([]string{"banners.finalizers.bindery.dev/blueprint.banners"})
		all = append(all, banner)
		creates.Go(func() error { return greedy.client.Create(t.Context(), banner.DeepCopy()) })
	}
	must(t, creates.Wait())
	leader.Stop(0)
	for _, banner := range all {
		banner.merge("status: {installedVersion: 1.1.0, health: Healthy, conditions: []}")
	}
	for _, banner := range all {
		banner.says("(Reconciled|QuotaExceeded)", "")
	}
	installedAre(greedy, 2)

	t.Log("the oldest gets the room that a deletion frees, and an exception gives more")
	youngest := veteran.banner("a-younger-one", "").says("QuotaExceeded", "")
	for _, name := range []string{"a", "b"} {
		veteran.object("fleet.example.com/v1", "Banner", name).remove()
	}
	late.says("Reconciled", "")
	youngest.is(conditionField("Ready", "reason"), "QuotaExceeded")
	o.offer(banners("1.1.0", fmt.Sprintf("limits: {instancesPerTenant: 0, exceptions: [{workspaces: ['%s'], instancesPerTenant: 3}]}", veteran.Path)))
	youngest.says("Reconciled", "")
	o.awaitCommand(0, []string{"usage", "-o", "json", "--tenant", greedy.Path.String()}, `"limit": 0`)
	installedAre(greedy, 2)

	t.Log("without the limit, all are installed")
	o.offer(banners("1.1.0"))
	for _, banner := range all {
		banner.says("Reconciled", "")
	}
	installedAre(greedy, 12)
}
