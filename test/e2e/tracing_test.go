package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/docs/examples/passwords/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

func TestEachReconcileIsASpan(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	spans := tracetest.NewSpanRecorder()
	r := startRig(t, export.Credentials(t), func(c *runtime.Config) {
		c.TracerProvider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	})
	r.register(t, widgetController{Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
		logr.FromContextOrDiscard(ctx).Info("Reconciling " + req.Object.Name)
		switch req.Object.Name {
		case "fails":
			return reconcile.Result{}, runtime.StalledError{Reason: "Refused", Message: "No.", Err: errors.New("hunter2")}
		case "panics":
			panic("hunter2")
		}
		return echo(ctx, req)
	}})
	u := userOf(t, export.Tenant(t))
	spanOf := func(name, outcome string) (found sdktrace.ReadOnlySpan) {
		u.widget(name, "")
		want := []attribute.KeyValue{
			attribute.String("bindery.name", name),
			attribute.String("bindery.workspace", u.Path.String()),
			attribute.String("bindery.outcome", outcome),
		}
		kcptest.Eventually(t, func() error {
			for _, found = range spans.Ended() {
				if !slices.ContainsFunc(want, func(kv attribute.KeyValue) bool { return !slices.Contains(found.Attributes(), kv) }) {
					return nil
				}
			}
			return fmt.Errorf("no span has %v", want)
		})
		return found
	}

	works := spanOf("works", "success")
	must(t, same(works.Name(), "reconcile widgets"))
	must(t, contains(fmt.Sprint(r.logs.containing(works.SpanContext().TraceID().String())), "Reconciling works"))
	isStatusPatch := func(s sdktrace.ReadOnlySpan) bool {
		return s.Parent().Equal(works.SpanContext()) && strings.Contains(fmt.Sprint(s.Attributes()), "/works/status")
	}
	must(t, same(slices.ContainsFunc(spans.Ended(), isStatusPatch), true))

	fails := spanOf("fails", "stalled")
	must(t, same(fails.Status().Code, codes.Error))
	r.logs.await(t, "(traceID "+fails.SpanContext().TraceID().String())
	spanOf("panics", "retry")
	for _, s := range spans.Ended() {
		isInReconcile := s.Parent().IsValid() || s.Name() == "reconcile widgets"
		if text := fmt.Sprint(s.Attributes(), s.Events(), s.Status()); !isInReconcile || strings.Contains(text, "hunter2") {
			t.Errorf("the span %s has %s", s.Name(), text)
		}
	}
}

func TestTheCommandExportsTraces(t *testing.T) {
	provider := newProvider(t)
	var bodies record[string]
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		bodies.add(req.URL.Path + string(body))
	}))
	t.Cleanup(collector.Close)
	serve := []string{"serve", "--kubeconfig", kcptest.Kubeconfig(t, provider.Config),
		"--metrics-bind-address=0", "--health-probe-bind-address=0"}
	must(t, program.Run(t, append([]string{"OTEL_TRACES_EXPORTER=zipkin"}, serve...)...).Is(1, "is not otlp or none"))
	replica := program.Start(t, append([]string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL, "OTEL_SERVICE_NAME=shop"}, serve...)...)

	replica.AwaitOutput(t, "Published the export")
	u := userOf(t, (&kcptest.Export{Name: "passwords", Provider: provider}).Tenant(t), v1alpha1.AddToScheme)
	u.create(&v1alpha1.Password{ObjectMeta: inDefault("db")})
	kcptest.Eventually(t, func() error {
		return contains(strings.Join(bodies.all(), ""), "/v1/traces", "shop", "reconcile passwords", u.Path.String())
	})
	must(t, same(replica.Signal(t, syscall.SIGTERM), 0))
}
