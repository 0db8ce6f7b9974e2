package services

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	capacityv1alpha1 "github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/internal/orphan"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/providers/blueprint"
	"github.com/bindery-kcp/bindery/providers/capacity"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

func (p *place) list(apiVersion, kind string, opts ...client.ListOption) []unstructured.Unstructured {
	p.t.Helper()
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(apiVersion)
	list.SetKind(kind + "List")
	kcptest.Eventually(p.t, func() error { return p.client.List(p.t.Context(), list, opts...) })
	return list.Items
}

func (p *place) tenantRecords() []unstructured.Unstructured {
	return p.list("v1", "ConfigMap", client.HasLabels{"bindery.dev/record"})
}

// replace does what "kubectl replace --force" does with saved objects.
func (p *place) replace(saved []unstructured.Unstructured) {
	p.t.Helper()
	for _, obj := range saved {
		obj.SetResourceVersion("")
		kcptest.Eventually(p.t, func() error {
			if err := p.client.Delete(p.t.Context(), obj.DeepCopy()); client.IgnoreNotFound(err) != nil {
				return err
			}
			return p.client.Create(p.t.Context(), obj.DeepCopy())
		})
	}
}

// awaitOrphans waits until "bindery orphans list" shows a number of orphans.
func (o *operator) awaitOrphans(want int) (orphans []orphan.Orphan) {
	o.t.Helper()
	kcptest.Eventually(o.t, func() error {
		listed := program.RunAs(o.t, o.credentials, "orphans", "list", "-o", "json")
		if err := json.Unmarshal([]byte(listed.Stdout), &orphans); err != nil || len(orphans) != want {
			return fmt.Errorf("want %d orphans, have %s%s", want, listed.Stdout, listed.Stderr)
		}
		return nil
	})
	return orphans
}

// The Blueprints are served all through this restore. The capacity service follows the manual's procedure.
func TestARestoreOfKCPDestroysNothing(t *testing.T) {
	t.Parallel()
	server := kcptest.Start(t)
	o := newOperatorOn(t, server, blueprint.Provider)
	o.backends = []string{"compute"}
	o.start(nil)
	o.offer(vaults("1.0.0", "v1", "compute"))
	early, late := o.tenant("vaults"), o.tenant()
	early.vault("v1", "old").says("Reconciled", "")

	s := &seller{operator: newOperatorOn(t, server, capacity.Provider), file: filepath.Join(t.TempDir(), "inventory.yaml")}
	s.small = s.apply(smallOffering)
	s.stock(machines(1)...)
	var left atomic.Value
	sell := func() (stop func()) {
		m, stop := s.start(nil, "--capacity-inventory", s.file)
		must(t, m.AddTenantHook(runtime.TenantHook{Name: "billing", Export: capacityv1alpha1.Export, Left: func(_ context.Context, tenant runtime.Tenant) error {
			left.Store(tenant.Path.String())
			return nil
		}}))
		return stop
	}
	restore := server.Backup(t)

	t.Log("after the backup, there are new instances, a new tenant and a sale")
	stopSelling := sell()
	kcptest.Eventually(t, func() error { return late.object("v1", "Namespace", "default").read() })
	late.Bind(t, &kcptest.Export{Name: "vaults", Provider: o.Workspace})
	late.Bind(t, &kcptest.Export{Name: capacityv1alpha1.Export, Provider: s.Workspace})
	for _, vault := range []object{early.vault("v1", "wanted"), early.vault("v1", "unwanted"), late.vault("v1", "far")} {
		vault.says("Reconciled", "")
	}
	backend := early.backend()
	wanted, unwanted, far := backend.object("v1", "Secret", "wanted"), backend.object("v1", "Secret", "unwanted"), late.backend().object("v1", "Secret", "far")
	passwords := wanted.get(storedPassword) + far.get(storedPassword)
	contract := late.reserve("mine", "purchase: true").phase("Purchased").contract().await(instanceIDs, "m-1")
	sale := s.object(capacityAPI, "Transaction", contract.get("{.spec.transaction}"))
	kcptest.Eventually(t, func() error { return lacks(fmt.Sprint(len(s.tenantRecords())), "2", "the number of records") })
	saved := append(s.tenantRecords(), s.list(capacityAPI, "Instance")...)
	saved = append(saved, s.list(capacityAPI, "Transaction")...)
	stopSelling()
	restore()

	t.Log("what has vanished is held and reported")
	o.awaitOrphans(3)
	const held = `{.metadata.labels.bindery\.dev/held}{.metadata.deletionTimestamp}`
	wanted.is(held, "true")
	far.object("v1", "Namespace", far.GetNamespace()).is(held, "true")
	must(t, program.Contains(o.logs.String(), "restored from a backup"))
	must(t, program.RunAs(t, o.credentials, "status").Is(0, "Vault.safe.example.com default/wanted", "the tenant's namespace default"))
	must(t, program.Contains(program.RunAs(t, o.credentials, "doctor").Stdout, "warn  orphans in backends", "default/unwanted"))

	t.Log("owners that come back get their passwords back")
	early.vault("v1", "wanted").says("Reconciled", "")
	late.Bind(t, &kcptest.Export{Name: "vaults", Provider: o.Workspace})
	late.vault("v1", "far").says("Reconciled", "")
	wanted.await(held, "")
	must(t, lacks(wanted.get(storedPassword)+far.get(storedPassword), passwords, "the passwords"))

	t.Log("the operator deletes the rest")
	orphans := o.awaitOrphans(1)
	must(t, program.RunAs(t, o.credentials, "orphans", "delete", orphans[0].ID).Is(0, "default/unwanted", "have been deleted"))
	unwanted.is(name, gone)
	backend.object("v1", "Secret", "old").is(name+held, "old")
	must(t, program.Contains(o.logs.String(), "Deleted an object", "reason=OperatorRequest"))

	t.Log("with the newer records and ledger put back, the lost tenant gets its Left, and its sale is ended")
	s.replace(saved)
	sell()
	sale.await("{.status.phase}", "Expired")
	s.awaitFree(1)
	kcptest.Eventually(t, func() error { return lacks(fmt.Sprint(left.Load()), late.Path.String(), "the tenant that left") })
}
