package services

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/providers/blueprint"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

const phase, rolloutMessage = "{.status.rollout.phase}", "{.status.rollout.message}"

// A replicaPair is two processes that serve one provider workspace.
type replicaPair struct {
	*operator
	common  []string
	running []*program.Daemon
}

// restart kills both with SIGKILL, and starts them again with one argument each.
func (r *replicaPair) restart(first, second string) {
	for _, d := range r.running {
		d.Stop(0)
	}
	r.running = nil
	for _, own := range []string{first, second} {
		r.running = append(r.running, r.replica(append(strings.Fields(own), r.common...)...))
	}
}

func (r *replicaPair) kill() { r.restart("--replica-count=2", "--replica-count=2 --replica-index=1") }

func TestRolloutsOnTwoShardsReplicasAndBackends(t *testing.T) {
	t.Parallel()
	root, second := kcptest.StartShards(t)
	eu, us := kcptest.Backend(t), kcptest.StartBackend(t)
	o := newOperatorOn(t, root, blueprint.Provider)
	// A ServiceAccount works on only one shard.
	p := blueprint.Provider()
	o.credentials = o.User(t, "bindery", slices.Concat(p.RBAC, p.NamespaceRBAC, rbac.Leases())...)
	backends := newBackendsFile(t, backendEntry(t, "eu", eu, "labels: {region: eu}"), backendEntry(t, "us", us, "labels: {region: us}"))
	replicas := &replicaPair{operator: o, common: []string{
		"--backends-file", backends.path, "--leader-elect", "--leader-elect-lease-duration=6s", "--leader-elect-renew-deadline=5s",
	}}
	replicas.kill()
	b := o.offer(shops("1.0.0", byRegion))

	near, far := o.tenant("shops"), placeOf(t, second.Workspace(t))
	kcptest.Eventually(t, func() error { return binding.Bind(t.Context(), far.Config, binding.Ref{Path: o.Path, Name: "shops"}) })
	canary, first, last := far.shop("canary", "region: us"), near.shop("first", ""), near.shop("last", "")
	canaryWeb, firstWeb, lastWeb := canary.deploymentIn(us), first.deploymentIn(eu), last.deploymentIn(eu)
	for _, web := range []object{canaryWeb, firstWeb, lastWeb} {
		web.rollOut()
	}
	b.await("{.status.instances}", regexp.QuoteMeta(`[{"count":3,"health":"Healthy","version":"1.0.0"}]`))
	staged := func(version, onFailure string) string {
		return shops(version, byRegion, fmt.Sprintf(
			"rollout: {waves: [{name: canary, workspaces: [%s], soak: 2s}, {name: rest, approval: true}], maxConcurrent: 1, onFailure: %s}", far.Cluster, onFailure))
	}
	othersAreUntouched := func() {
		t.Helper()
		firstWeb.is("{.metadata.generation}", "1")
		lastWeb.is("{.metadata.generation}", "1")
	}

	t.Log("a broken version touches only the first wave, whatever its tenant writes, and is taken back")
	o.offer(staged("2.0.0", "Rollback"))
	canaryWeb.await(image, "shop:2.0.0")
	canary.merge("status: {health: Healthy, installedVersion: 2.0.0}")
	b.await("{.status.rollout.waitingFor[0].name} {.status.rollout.waitingFor[0].message}", "canary .*is not ready.*")
	o.command(3, "rollout status shops", "1.0.0 to 2.0.0: Progressing", "[>>>>>>>>>>>>>>>>>>>>]")
	canaryWeb.failRollOut()
	b.await(phase, "RolledBack")
	replicas.kill()
	canaryWeb.await(image, "shop:1.0.0").rollOut()
	canary.says("Reconciled", "").is(installedVersion, "1.0.0")
	o.command(1, "rollout status shops --watch", "RolledBack", "default/canary", "has failed")
	o.command(1, "doctor", "the rollout of shops is RolledBack")
	othersAreUntouched()

	t.Log("a good one completes, with both replicas killed in each phase")
	o.offer(staged("3.0.0", "Halt"))
	canaryWeb.await(image, "shop:3.0.0")
	replicas.kill()
	canaryWeb.failRollOut()
	b.await(phase, "Halted")
	replicas.kill()
	canaryWeb.rollOut()
	b.await("{.status.rollout.waves[0].updated} "+phase, "1 Halted")
	o.command(0, "rollout resume shops")
	b.await(phase, "AwaitingApproval")
	o.command(0, "rollout pause shops")
	b.await(phase, "Paused")
	replicas.kill()
	o.command(0, "rollout resume shops")
	b.await(phase, "AwaitingApproval")
	othersAreUntouched()

	t.Log("it waits while a shard is out of sight, also with one replica beside each shard")
	second.Stop()
	replicas.restart("--shard="+root.URL(), "--shard="+second.URL())
	o.command(0, "rollout approve shops", `the wave "rest"`)
	b.await(rolloutMessage, "The rollout waits until it can see all shards.*"+regexp.QuoteMeta(second.URL())+".*")
	othersAreUntouched()
	second.Restart(t)
	upgrading := b.await("{.status.rollout.waves[1].upgrading} {.status.rollout.waves[1].pending}", "1 1").get("{.status.rollout.waitingFor[0].name}")
	if upgrading == "last" {
		firstWeb, lastWeb = lastWeb, firstWeb
	}
	replicas.kill()
	firstWeb.await(image, "shop:3.0.0")
	lastWeb.is(image, "shop:1.0.0")
	firstWeb.rollOut()
	lastWeb.await(image, "shop:3.0.0").rollOut()
	o.command(0, "rollout status shops --watch --timeout=2m", "1.0.0 to 3.0.0: Complete", "2 of 2")
	o.command(0, "usage -o csv", ",shops,Shop,3.0.0,eu,2,0,", ",shops,Shop,3.0.0,us,1,0,")
}

// banners is a Blueprint whose instances are Healthy unless the config's text is "broken".
func banners(version string, more ...string) string {
	return fmt.Sprintf(`
apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata: {name: banners}
spec:
  version: %s
  api: {group: fleet.example.com, version: v1, kind: Banner}
  config: {name: banner}
  resources:
  - id: card
    readyWhen: ["${card.data.text != 'broken'}"]
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${schema.metadata.name}"}, data: {text: "${config.text}", version: %[1]s}}
  %s
`, version, strings.Join(more, "\n  "))
}

func (p *place) banner(name, spec string) object {
	p.t.Helper()
	return p.apply(fmt.Sprintf("---\n{apiVersion: fleet.example.com/v1, kind: Banner, metadata: {name: %s}, spec: {%s}}", name, spec))
}

func TestAChangeOfTheConfigIsStaged(t *testing.T) {
	o := serving(t)
	config := o.apply("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: banner}, data: {text: one}}")
	b := o.offer(banners("1.0.0"))
	early, late := o.tenant("banners"), o.tenant("banners")
	early.banner("a", "").says("Reconciled", "")
	late.banner("a", "").says("Reconciled", "")
	late.banner("pinned", "lifecycle: {version: 1.0.0}").says("Reconciled", "")
	earlyCard, lateCard, pinnedCard := early.object("v1", "ConfigMap", "a"), late.object("v1", "ConfigMap", "a"), late.object("v1", "ConfigMap", "pinned")
	waves := fmt.Sprintf("rollout: {waves: [{name: first, workspaces: ['%s']}, {name: rest}], progressDeadline: 5s}", early.Path)
	o.command(1, "rollout pause banners", "has no spec.rollout")
	o.offer(banners("1.0.0", waves)).await("{.status.rollout.waves[*].updated}", "1 1")

	config.merge("data: {text: broken}")
	o.command(1, "rollout status banners --watch --timeout=2m", "Halted", "was not Healthy within 5s", "1 pinned",
		"rollout skip banners", "--tenant "+early.Cluster.String())
	earlyCard.is("{.data.text}", "broken")
	lateCard.is("{.data.text}", "one")
	pinnedCard.is("{.data.text}", "one")
	o.awaitEvents(o.place, "RolloutStarted", "RolloutHalted")
	o.command(0, "rollout undo banners")
	earlyCard.await("{.data.text}", "one")

	t.Log("a skipped tenant is left behind, and the others get the change")
	o.command(0, "rollout pause banners")
	config.merge("data: {text: two}")
	b.await(phase, "Paused")
	o.command(0, "rollout skip banners --tenant "+early.Path.String())
	o.command(0, "rollout resume banners")
	b.await(phase, "Complete")
	lateCard.await("{.data.text}", "two")
	pinnedCard.await("{.data.text}", "two")
	earlyCard.is("{.data.text}", "one")

	t.Log("an irreversible version is not taken back")
	o.offer(banners("2.0.0", waves, "irreversible: true")).await("{.status.rollout.to.version} "+phase, "2.0.0 Complete")
	o.command(1, "rollout undo banners", "no way back from version 2.0.0")
	o.offer(banners("1.0.0", waves)).await(phase+" "+rolloutMessage, "Halted There is no way back.*")
	earlyCard.is("{.data.version} {.data.text}", "2.0.0 two")

	t.Log("without spec.rollout, no record is left, and a change reaches everybody")
	o.offer(banners("2.0.0", "irreversible: true")).is(phase, "")
	config.merge("data: {text: three}")
	lateCard.await("{.data.text}", "three")
	o.awaitRecords(0, client.MatchingLabels{"blueprints.bindery.dev/blueprint": "banners"})
}

func (o *operator) awaitRecords(want int, selector client.MatchingLabels) {
	o.t.Helper()
	kcptest.Eventually(o.t, func() error {
		var records corev1.ConfigMapList
		if err := o.client.List(o.t.Context(), &records, selector); err != nil || len(records.Items) != want {
			return errors.Join(err, fmt.Errorf("there are %d records with the labels %v, want %d", len(records.Items), selector, want))
		}
		return nil
	})
}

func TestARolloutStagesTheBackendNamespaceToo(t *testing.T) {
	o := serving(t)
	withLabel := func(version string) string {
		return vaults(version, "v1", "compute") + "  backendNamespace: {labels: {release: " + version + "}}\n" +
			"  rollout: {waves: [{name: all, approval: true}], maxConcurrent: 1}\n"
	}
	b := o.offer(withLabel("1.0.0"))
	tenant := o.tenant("vaults")
	tenant.vault("v1", "a").says("Reconciled", "")
	namespace := tenant.backend().object("v1", "Namespace", tenant.backend().namespace)

	o.offer(withLabel("2.0.0")).await(phase, "AwaitingApproval")
	tenant.vault("v1", "b").says("Reconciled", "").is(installedVersion, "1.0.0")
	namespace.is("{.metadata.labels.release}", "1.0.0")
	o.command(0, "rollout approve vaults")
	b.await(phase, "Complete")
	namespace.is("{.metadata.labels.release}", "2.0.0")
}
