package services

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/watch"

	capacityv1alpha1 "github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity"
)

const capacityAPI = "capacity.bindery.dev/v1alpha1"

const smallOffering = `
apiVersion: capacity.bindery.dev/v1alpha1
kind: Offering
metadata: {name: small, labels: {region: eu}}
spec:
  resources: {cpu: "8", memory: 32Gi}
  price: {amount: "1.20", currency: EUR, period: 1h}
  term: 720h
`

// A seller is an operator of the capacity service, with the offering "small".
type seller struct {
	*operator
	file  string
	small object
}

func newSeller(t testing.TB, instances int) *seller {
	t.Helper()
	s := &seller{operator: newOperator(t, capacity.Provider), file: filepath.Join(t.TempDir(), "inventory.yaml")}
	s.small = s.apply(smallOffering)
	s.stock(machines(instances)...)
	return s
}

// selling returns a seller that runs, once its stock is in.
func selling(t *testing.T, instances int, args ...string) *seller {
	t.Helper()
	t.Parallel()
	s := newSeller(t, instances)
	s.serve(args...)
	s.inventory().says("Reconciled", "")
	return s
}

func (s *seller) serve(args ...string) (stop func()) {
	_, stop = s.start(nil, append(args, "--capacity-inventory", s.file)...)
	return stop
}

func machines(n int) (entries []string) {
	for i := range n {
		entries = append(entries, fmt.Sprintf("id: m-%d", i+1))
	}
	return entries
}

// stock writes the inventory. Each entry is the fields of a small instance.
func (s *seller) stock(entries ...string) {
	var text strings.Builder
	text.WriteString("instances: [\n")
	for _, entry := range entries {
		fmt.Fprintf(&text, "  {offering: small, %s},\n", entry)
	}
	s.write(text.String() + "]\n")
}

func (s *seller) write(text string) {
	s.t.Helper()
	must(s.t, errors.Join(os.WriteFile(s.file+".new", []byte(text), 0o600), os.Rename(s.file+".new", s.file)))
}

func (s *seller) inventory() object { return s.object(capacityAPI, "Inventory", "default") }

func (s *seller) buyer() *place { return s.tenant(capacityv1alpha1.Export) }

func (s *seller) awaitFree(n int) {
	s.t.Helper()
	s.small.await("{.status.free}", strconv.Itoa(n))
}

func (p *place) reserve(name, spec string) object {
	p.t.Helper()
	return p.apply(fmt.Sprintf("---\n{apiVersion: %s, kind: Reservation, metadata: {name: %s}, spec: {offering: small, %s}}", capacityAPI, name, spec))
}

func (o object) phase(want string) object {
	o.t.Helper()
	return o.await("{.status.phase}", want)
}

func (o object) contract() object { return o.object(capacityAPI, "Contract", o.GetName()) }

const instanceIDs = "{.spec.instances[*].id}"

// audit follows every state that the ledger has from now on, and fails the test if one sells an instance twice.
func (s *seller) audit() {
	events, err := s.client.Watch(context.Background(), &capacityv1alpha1.TransactionList{})
	must(s.t, err)
	done := make(chan struct{})
	s.t.Cleanup(func() {
		select {
		case <-done:
			s.t.Error("the audit has ended early")
		default:
		}
		events.Stop()
		<-done
	})
	go func() {
		defer close(done)
		holders := map[string]string{}
		for event := range events.ResultChan() {
			t, ok := event.Object.(*capacityv1alpha1.Transaction)
			if !ok {
				return
			}
			maps.DeleteFunc(holders, func(_, holder string) bool { return holder == t.Name })
			if event.Type == watch.Deleted || t.Status.Phase != capacityv1alpha1.PhaseHeld && t.Status.Phase != capacityv1alpha1.PhasePurchased {
				continue
			}
			for _, item := range t.Status.Instances {
				if other := holders[item.ID]; other != "" {
					s.t.Errorf("%s is sold to %s and to %s", item.ID, other, t.Name)
				}
				holders[item.ID] = t.Name
			}
		}
	}()
}
