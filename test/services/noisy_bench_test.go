package services

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/providers/blueprint"
	"github.com/bindery-kcp/bindery/providers/capacity"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

const (
	quietEdits = 1000
	editPeriod = 20 * time.Millisecond
	// noiseWarmUp passes between the start of a noise and the first edit, so that the table shows a lasting noise.
	noiseWarmUp = 10 * time.Second
)

// A neighbourhood is one manager with a Go controller of Widgets, the Blueprint service and the capacity service.
// The quiet tenant shares the controller of Widgets with the noisy ones.
type neighbourhood struct {
	*seller
	quiet object
	// latencies gets the time from each of the quiet tenant's edits to its reconcile.
	latencies chan time.Duration
}

func newNeighbourhood(b *testing.B) *neighbourhood {
	n := &neighbourhood{seller: newSeller(b, 100), latencies: make(chan time.Duration, quietEdits)}
	n.Publish(b, publish.Export{Name: "widgets", CRDs: publish.MustReadCRDs(api.CRDs, "Widget"), Claims: []publish.Claim{{Resource: "configmaps"}}})
	blueprints, sales, flags := blueprint.Provider(), capacity.Provider(), pflag.NewFlagSet("", pflag.ContinueOnError)
	sales.Flags(flags)
	must(b, flags.Parse([]string{"--capacity-inventory", n.file}))
	must(b, publish.Install(b.Context(), n.Config, blueprints.CRDs...))

	m, err := runtime.NewManager(runtime.Config{
		Rest:        counted(n.Config, &n.writes),
		AddToScheme: append(slices.Concat(blueprints.AddToScheme, sales.AddToScheme), api.AddToScheme),
		Log:         slog.New(slog.NewTextHandler(io.Discard, nil)),
	})
	must(b, err)
	_, err = runtime.Register(m, runtime.Controller[*api.Widget]{
		Name:      "widgets",
		Export:    "widgets",
		Owns:      []client.Object{&corev1.ConfigMap{}},
		Watches:   []runtime.Watch{{Object: &corev1.ConfigMap{}, Map: mapSlowly}},
		Reconcile: n.reconcileWidget(),
	})
	must(b, errors.Join(err, blueprints.Setup(b.Context(), m), sales.Setup(b.Context(), m)))
	for i := range 3 {
		left := func(context.Context, runtime.Tenant) error { return nil }
		must(b, m.AddTenantHook(runtime.TenantHook{Name: fmt.Sprint("hook-", i), Export: "widgets", Left: left}))
	}
	kcptest.Run(b, m)
	n.awaitFree(100)
	n.quiet = n.tenant("widgets").widget("quiet", "").says("Reconciled", "")
	return n
}

func (p *place) widget(name, value string) object {
	return p.apply(fmt.Sprintf("---\n{apiVersion: test.bindery.dev/v1, kind: Widget, metadata: {name: %s}, spec: {value: '%s'}}", name, value))
}

func mapSlowly(_ context.Context, req runtime.Request[client.Object]) ([]runtime.Target, error) {
	if req.Object.GetName() == "flood" {
		time.Sleep(time.Second)
	}
	return nil, nil
}

// reconcileWidget times the quiet Widget, whose value is the time of its edit. Every other one gets a child.
func (n *neighbourhood) reconcileWidget() func(context.Context, runtime.Request[*api.Widget]) (reconcile.Result, error) {
	var timed sync.Map
	return func(ctx context.Context, req runtime.Request[*api.Widget]) (reconcile.Result, error) {
		value := req.Object.Spec.Value
		if sentAt, err := strconv.ParseInt(value, 10, 64); err == nil {
			if _, isRepeat := timed.LoadOrStore(sentAt, true); !isRepeat {
				n.latencies <- time.Since(time.Unix(0, sentAt))
			}
			return reconcile.Result{}, nil
		}
		if value == "third party" {
			return reconcile.Result{}, &url.Error{Op: "Get", URL: "https://third-party.invalid", Err: errors.New("refused")}
		}
		child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: req.Object.Name}, Data: map[string]string{"value": value}}
		return reconcile.Result{}, req.Apply(ctx, child)
	}
}

// measure edits the quiet Widget, each time after the reconcile of the edit before. It returns the median, the
// 99th percentile, and the manager's writes per second for all other objects.
func (n *neighbourhood) measure() (p50, p99 time.Duration, otherWrites float64) {
	began, writesBefore := time.Now(), n.writes.Load()
	var latencies []time.Duration
	for range quietEdits {
		time.Sleep(editPeriod)
		n.quiet.merge("spec: {value: '%d'}", time.Now().UnixNano())
		latencies = append(latencies, <-n.latencies)
	}
	slices.Sort(latencies)
	writes := max(0, n.writes.Load()-writesBefore-quietEdits)
	return latencies[quietEdits/2], latencies[quietEdits*99/100], float64(writes) / time.Since(began).Seconds()
}

// BenchmarkNoisyNeighbour prints the table of docs/performance.md. The idle fleet is measured before each noise,
// because kcp gets slower as it fills.
func BenchmarkNoisyNeighbour(b *testing.B) {
	n := newNeighbourhood(b)
	var table strings.Builder
	table.WriteString("| Noise | Idle p99, ms | p50, ms | p99, ms | Ratio | Writes a second for the noise |\n|---|---|---|---|---|---|\n")
	for _, noise := range noises {
		_, idle, _ := n.measure()
		ctx, stop := context.WithCancel(b.Context())
		var running sync.WaitGroup
		repeat, period, cleanUp := noise.start(n)
		running.Go(func() {
			for repeat != nil && ctx.Err() == nil {
				repeat()
				time.Sleep(period)
			}
		})
		time.Sleep(noiseWarmUp)
		p50, p99, writes := n.measure()
		stop()
		running.Wait()
		cleanUp()

		ms := func(d time.Duration) float64 { return d.Seconds() * 1000 }
		fmt.Fprintf(&table, "| %s | %.1f | %.1f | %.1f | %.2f× | %.1f |\n", noise.name, ms(idle), ms(p50), ms(p99), ms(p99)/ms(idle), writes)
	}
	fmt.Print("\n", table.String())
}
