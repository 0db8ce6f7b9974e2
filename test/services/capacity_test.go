package services

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	capacityv1alpha1 "github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

func TestReservationFromDiscoveryToRelease(t *testing.T) {
	s := selling(t, 3)
	s.apply(strings.NewReplacer("small", "big", "eu", "us", `"8"`, "64").Replace(smallOffering))
	tenant := s.buyer()
	discover := func(name, spec string) object {
		return tenant.apply(fmt.Sprintf("---\n{apiVersion: %s, kind: Discovery, metadata: {name: %s}, spec: {%s}}", capacityAPI, name, spec))
	}
	const listed = "{range .status.offerings[*]}{.name} {.price.amount} {.free};{end}"
	eu := discover("eu", "selector: {matchLabels: {region: eu}}").await(listed, "small 1.20 3;")
	discover("large", "minResources: {cpu: 9, memory: 32768Mi}").await(listed, "big 1.20 0;")
	discover("wrong", "selector: {matchExpressions: [{key: a, operator: Near}]}").says("InvalidSelector", "Near")

	mine := tenant.reserve("mine", "count: 2").phase("Held")
	mine.contract().is(name, gone)
	eu.await(listed, "small 1.20 1;")
	s.small.merge(`spec: {price: {amount: "9"}}`)
	mine.merge("spec: {purchase: true}")
	contract := mine.phase("Purchased").says("Reconciled", "").contract().await(instanceIDs+" {.spec.price.amount}", `m-\d m-\d 1.20`)
	start, errStart := time.Parse(time.RFC3339, contract.get("{.spec.startsAt}"))
	end, errEnd := time.Parse(time.RFC3339, contract.get("{.spec.endsAt}"))
	if must(t, errors.Join(errStart, errEnd)); end.Sub(start) != 720*time.Hour {
		t.Errorf("the contract runs from %s to %s", start, end)
	}
	for _, edit := range []string{`{"count":3}`, `{"purchase":false}`, `{"peer":"other"}`} {
		if err := tenant.client.Patch(t.Context(), mine.Unstructured, client.RawPatch(types.MergePatchType, []byte(`{"spec":`+edit+`}`))); !apierrors.IsInvalid(err) {
			t.Errorf("the edit %s gives %v", edit, err)
		}
	}

	// What the tenant does to its copies changes nothing.
	const whole = "{.spec} {.status} {.metadata.ownerReferences}"
	truth := regexp.QuoteMeta(contract.get(whole))
	contract.merge(`{spec: {instances: [{id: all}], peer: x, endsAt: "2999-01-01T00:00:00Z"}, status: {removed: [a]}, metadata: {ownerReferences: null}}`)
	contract.await(whole, truth).remove()
	contract.await(whole, truth)
	mine.merge("status: {phase: Held, contract: other}")
	mine.await("{.status.phase} {.status.contract}", "Purchased mine")
	tenant.apply("---\n{apiVersion: " + capacityAPI + ", kind: Contract, metadata: {name: last}, spec: {transaction: x, offering: small, instances: [{id: a}, {id: b}]}}")
	tenant.reserve("last", "purchase: true").phase("Purchased").contract().await(instanceIDs, `m-\d`)
	s.awaitFree(0)

	s.stock("id: m-1, draining: true", "id: m-2, draining: true", "id: m-3, draining: true")
	contract.await("{.status.draining[*]}", contract.get(instanceIDs))
	mine.remove()
	mine.await(name, gone).contract().await(name, gone)
	late := tenant.reserve("late", "count: 2").says("WaitingForStock", "")
	s.stock(machines(3)...)
	late.phase("Held")

	// A hold does not get a draining instance sold.
	s.stock("id: m-1, draining: true", "id: m-2, draining: true", "id: m-3, draining: true")
	late.phase("Expired").says("InstanceWithdrawn", "")

	// Nor does a new ID get a machine sold again.
	last := tenant.object(capacityAPI, "Reservation", "last")
	id := last.contract().get(instanceIDs)
	s.stock(append(slices.DeleteFunc(machines(4), func(entry string) bool { return entry == "id: "+id }), "id: renamed, nodeName: "+id)...)
	s.inventory().says("ConfirmationNeeded", "1 of 3").merge("spec: {confirm: %s}", s.inventory().get("{.status.unconfirmed}"))
	renamed := s.object(capacityAPI, "Instance", "renamed").await("{.spec.draining}", "true")
	last.remove()
	renamed.await("{.spec.draining}", "")
}

func TestWaitingReservationsAreServedInOrderOrFailAtOnce(t *testing.T) {
	s := selling(t, 3)
	s.audit()
	a, b := s.buyer(), s.buyer()
	wait := func(p *place, name, spec string) object { return p.reserve(name, spec).says("WaitingForStock", "") }
	one, two := a.reserve("one", "count: 1").phase("Held"), a.reserve("two", "count: 2").phase("Held")
	first, second, third := wait(b, "first", "count: 2"), wait(a, "second", "count: 1"), wait(b, "third", "count: 1")
	one.remove()
	second.phase("Held")
	two.remove()
	first.phase("Held")
	third.is("{.status.phase}", "Pending")

	b.reserve("huge", "count: 4").phase("Failed").says("ExceedsStock", "only 3")
	b.apply("---\n{apiVersion: "+capacityAPI+", kind: Reservation, metadata: {name: odd}, spec: {offering: odd}}").phase("Failed").says("UnknownOffering", `"odd"`)
	b.reserve("far", "peer: nobody").phase("Failed").says("UnknownPeer", `"nobody"`)
	b.reserve("greedy", "count: 8").phase("Failed").says("LimitExceeded", "11 unpaid instances")
	s.small.merge("spec: {perTenant: {instances: 2}}")
	third.phase("Failed").says("LimitExceeded", "the limit for one buyer is 2")
}

func TestHoldsAndContractsExpire(t *testing.T) {
	s := selling(t, 1)
	s.audit()
	s.apply(smallOffering + "  holdFor: 1s\n").merge("spec: {term: 2s}")
	tenant := s.buyer()
	held := tenant.reserve("held", "count: 1").phase("Expired").says("HoldExpired", "")
	held.merge("spec: {purchase: true}")
	tenant.reserve("bought", "purchase: true").says("TermEnded", "").contract().phase("Expired")
	held.says("HoldExpired", "").contract().is(name, gone)
	s.awaitFree(1)
}

func TestStockComesBackHoweverATenantLeaves(t *testing.T) {
	t.Parallel()
	s := newSeller(t, 6)
	stop := s.serve()
	stays, unbinds, leavesUnseen := s.buyer(), s.buyer(), s.buyer()
	deleted := placeOf(t, s.Child(t, "team"))
	deleted.Bind(t, &kcptest.Export{Name: capacityv1alpha1.Export, Provider: s.Workspace})
	buy := func(p *place, name string) object { return p.reserve(name, "purchase: true").phase("Purchased") }
	kept, cancelled, stripped, unseen := buy(stays, "kept"), buy(stays, "cancelled"), buy(stays, "stripped"), buy(leavesUnseen, "mine")
	buy(unbinds, "mine")
	buy(deleted, "mine")
	keptID := kept.contract().await(instanceIDs, "m-.").get(instanceIDs)
	s.awaitFree(0)
	unbind := func(p *place) {
		binding := p.object("apis.kcp.io/v1alpha1", "APIBinding", capacityv1alpha1.Export)
		binding.remove()
		binding.await(name, gone)
	}
	unbind(unbinds)
	s.object("tenancy.kcp.io/v1alpha1", "Workspace", "team").remove()
	s.object(capacityAPI, "Transaction", cancelled.contract().get("{.spec.transaction}")).merge("spec: {released: true}")
	cancelled.says("Released", "")
	s.awaitFree(3)

	stop()
	for _, r := range []object{stripped, unseen} {
		r.merge("metadata: {finalizers: null}")
		r.remove()
	}
	unbind(leavesUnseen)
	// Even a record that is deleted by hand is not sold again.
	s.object(capacityAPI, "Instance", keptID).remove()
	s.serve()
	s.small.await("{.status.stock} {.status.free}", "6 5")
	s.object(capacityAPI, "Instance", keptID).await("{.status.holder.buyer.path}", stays.Path.String())
	kept.is("{.status.phase}", "Purchased")
	cancelled.is("{.status.phase}", "Expired")
}

func TestABadInventoryChangesNothing(t *testing.T) {
	s := selling(t, 8)
	report := s.inventory()
	versions := func() (all []string) {
		var instances capacityv1alpha1.InstanceList
		must(t, s.client.List(t.Context(), &instances))
		for _, i := range instances.Items {
			all = append(all, i.Name+"@"+i.ResourceVersion)
		}
		return all
	}
	before := versions()
	must(t, os.Remove(s.file))
	report.says("InvalidFile", "no such file")
	for text, want := range map[string]string{
		"":                             "the file is empty",
		"instances:\n- {id: m-1, offe": "line 2",
		"instances:\n- {id: a, offering: small}\n- {id: a, offering: small}": `line 3: the ID "a" is given twice`,
		"instances:\n- {id: a, offering: large}":                             `line 2: there is no Offering "large"`,
	} {
		s.write(text)
		report.says("InvalidFile", want)
	}
	s.stock(machines(5)...)
	report.says("ConfirmationNeeded", "3 of 8")
	if after := versions(); !slices.Equal(before, after) {
		t.Fatalf("the instances were %v, and are %v", before, after)
	}
	must(t, program.RunAs(t, s.Config, "doctor", "--providers=capacity").Is(1, "3 of 8"))
	report.merge("spec: {confirm: %s}", report.get("{.status.unconfirmed}"))
	report.await("{.status.instances};{.spec.confirm};{.status.unconfirmed}", "5;;")
	s.awaitFree(5)

	s.stock(append(machines(4), "id: m-5, draining: true")...)
	s.awaitFree(4)
	if after := versions(); len(after) != 5 || !slices.Equal(before[:4], after[:4]) {
		t.Errorf("one line has changed the instances from %v to %v", before, after)
	}
}
