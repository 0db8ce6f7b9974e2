package services

import (
	"fmt"
	"os"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	capacityv1alpha1 "github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
)

func TestNodesFollowTheInventory(t *testing.T) {
	s := selling(t, 4, "--capacity-max-removal=50")
	s.small.merge("spec: {requireCleaning: true}")
	tenant, cluster := s.buyer(), placeOf(t, &kcptest.Workspace{Config: kcptest.Backend(t)})
	// The backend outlives the test, so its Nodes have names of their own.
	prefix := tenant.Cluster.String()
	entries := func(extra map[int]string, ids ...int) (all []string) {
		for _, i := range ids {
			all = append(all, fmt.Sprintf("id: m-%d, nodeName: %s-%[1]d, %[3]s", i, prefix, extra[i]))
		}
		return all
	}
	s.stock(entries(nil, 1, 2, 3, 4, 5, 6)...)
	s.awaitFree(6)
	const tainted = "taints: [{key: node.cloudprovider.kubernetes.io/uninitialized, value: 'true', effect: NoSchedule}]"
	node := func(suffix, spec string) object {
		return cluster.apply(fmt.Sprintf("---\n{apiVersion: v1, kind: Node, metadata: {name: %s-%s}, spec: {%s}}", prefix, suffix, spec))
	}
	first, second := node("1", tainted), node("2", tainted)
	others := []object{node("3", tainted+", providerID: 'other://3'"), node("4", ""), node("stranger", tainted)}
	const version = "{.metadata.resourceVersion}"
	var untouched []string
	for _, other := range others {
		untouched = append(untouched, other.get(version))
	}

	tie := func(name, workspace string, cfg *rest.Config) object {
		s.secret(name, map[string]string{"kubeconfig": file(t, kcptest.Kubeconfig(t, cfg))})
		return s.apply(fmt.Sprintf("---\n{apiVersion: %s, kind: TenantCluster, metadata: {name: %s}, spec: {workspace: '%s', secretName: %[2]s, maxNodes: 2, podsPerNode: 30}}", capacityAPI, name, workspace))
	}
	hanging, way := kcptest.NewProxy(t), kcptest.NewProxy(t)
	hanging.Stall()
	tie("hangs", "root:somebody", hanging.Config(kcptest.Backend(t)))
	mine := tenant.reserve("mine", "count: 6").phase("Held")
	tied := tie("acme", tenant.Path.String(), way.Config(kcptest.Backend(t))).says("Reconciled", "")
	first.is("{.spec.providerID}", "")

	mine.merge("spec: {purchase: true}")
	const state = `{.spec.providerID} {.metadata.labels.node\.kubernetes\.io/instance-type} {.metadata.labels.capacity\.bindery\.dev/cluster} {.spec.taints[*].key} {.spec.unschedulable}`
	first.await(state, "bindery://m-1 small acme node.kubernetes.io/not-ready ")
	first.is("{.status.addresses[*].address}", first.GetName())
	second.await("{.spec.providerID}", "bindery://m-2")
	fifth := node("5", tainted)
	tied.says("MaxNodesReached", "1 more").await("{.status.nodes} {.status.podCapacity} {.status.maxPodCapacity}", "2 60 60")

	s.stock(entries(map[int]string{1: "draining: true, internalIP: 10.0.0.1"}, 1, 2, 3, 4, 5, 6)...)
	first.await("{.spec.unschedulable}", "true").is("{.status.addresses[*].address}", first.GetName()+" 10.0.0.1")
	// Another controller writes the Contract, and may do so after the Nodes are adopted.
	mine.contract().await("{.status.instanceIDs}", "m-1,m-2,m-3,m-4,m-5 and 1 more")
	must(t, os.Remove(s.file))
	s.inventory().says("InvalidFile", "no such file")
	// A repair shows that a whole round has run since.
	second.merge("metadata: {labels: {node.kubernetes.io/instance-type: null}}")
	second.await(state, "bindery://m-2 small .*")
	first.is("{.spec.unschedulable}", "true")

	s.stock(entries(nil, 1, 3, 4, 5, 6)...)
	first.await("{.spec.unschedulable}", "")
	second.await(name, gone)
	fifth.await("{.spec.providerID}", "bindery://m-5")
	mine.contract().await("{.status.removed[*]}", "m-2")

	tied.remove()
	tied = tie("heir", tenant.Cluster.String(), way.Config(kcptest.Backend(t))).await("{.status.nodes}", "2")
	first.await(state, "bindery://m-1 small heir .*")

	way.Refuse()
	tied.says("ClusterFailed", "")
	mine.remove()
	s.object(capacityAPI, "Instance", "m-1").await("{.status.releasedAt}", ".+")
	s.object(capacityAPI, "Instance", "m-6").await("{.status.releasedAt}", ".+")
	cleaned := "cleanedAt: " + time.Now().Format(time.RFC3339Nano)
	s.stock(entries(map[int]string{1: cleaned, 3: "cleanedAt: 2020-01-01T00:00:00Z", 6: cleaned}, 1, 3, 4, 5, 6)...)
	s.awaitFree(1)
	s.object(capacityAPI, "Instance", "m-1").await("{.spec.cleanedAt}", ".+").is("{.status.node.name}", first.GetName())
	way.Heal()
	first.await(name, gone)
	fifth.await(name, gone)
	s.awaitFree(2)
	for i, other := range others {
		other.is(version, untouched[i])
	}
}

// The path in a Transaction decides which TenantCluster gets its machines.
func TestAForgedPathDoesNotEnterTheLedger(t *testing.T) {
	t.Parallel()
	s := newSeller(t, 1)
	s.credentials = s.Config
	forger := s.buyer()
	forger.forgePath(capacityv1alpha1.Export, s.server.Workspace(t).Path.String())
	s.serve()
	forger.reserve("mine", "count: 1, purchase: true").phase("Purchased")

	var transactions capacityv1alpha1.TransactionList
	must(t, s.client.List(t.Context(), &transactions))
	if path := transactions.Items[0].Spec.Buyer.Path; path != forger.Cluster.String() {
		t.Errorf("the buyer's path is %q, want its cluster ID", path)
	}
}
