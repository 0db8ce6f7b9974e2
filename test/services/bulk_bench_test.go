package services

import (
	"crypto/rand"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/bindery-kcp/bindery/providers/blueprint"
)

// BenchmarkUnusedSecrets restarts the binary with a Blueprint whose child is a Secret: first as it is, and then beside
// a tenant that has 100 MB of other Secrets. It reports the peak memory, and how long another tenant waits.
func BenchmarkUnusedSecrets(b *testing.B) {
	const secrets, secretBytes = 100, 1_000_000
	o := newOperator(b, blueprint.Provider)
	first := o.replica()
	o.offer(file(b, sampleBlueprint,
		"kind: ConfigMap", "kind: Secret", "      data:", "      stringData:", "${card.data.text}", "${card.metadata.name}"))
	quiet, bulky := o.tenant("greetings"), o.tenant("greetings")
	first.Signal(b, syscall.SIGTERM)

	restart := func(name string) {
		instance := quiet.apply(fmt.Sprintf("---\n{apiVersion: demo.example.com/v1, kind: Greeting, metadata: {name: %s}}", name))
		began := time.Now()
		replica := o.replica()
		instance.says("Reconciled", "")
		b.ReportMetric(time.Since(began).Seconds(), "s-"+name)
		b.ReportMetric(float64(replica.PeakRSS(b))/1e6, "MB-"+name)
		replica.Signal(b, syscall.SIGTERM)
	}
	restart("without")
	for i := range secrets {
		content := make([]byte, secretBytes/2)
		_, _ = rand.Read(content) // It never fails.
		bulky.secret(fmt.Sprint("bulk-", i), map[string]string{"content": fmt.Sprintf("%x", content)})
	}
	restart("with")
	b.ReportMetric(0, "ns/op")
}
