// Package soak runs replicas as real processes against a real kcp, while tenants come
// and go and things break at random. A seed fixes what is done, though not its timing.
package soak

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bindery-kcp/bindery/pkg/cli"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/providers/blueprint"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

var (
	seed     = flag.Uint64("seed", 1, "chooses the changes and the faults")
	duration = flag.Duration("duration", 40*time.Second, "how long to go on starting faults")
)

func TestMain(m *testing.M) {
	if path := os.Getenv(journalVariable); path != "" {
		cli.Main(subject(path), blueprint.Provider())
	}
	log.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

// A soak is one run.
type soak struct {
	*testing.T
	random   *rand.Rand
	server   *kcptest.Server
	export   *kcptest.Export
	tenants  []*tenant
	replicas []*replica
	// backend is an administrator's client for the backend, and backendKubeconfig is what the replicas use.
	backend           client.Client
	backendKubeconfig string
	// vaults are all instances of the Blueprint that have not been deleted.
	vaults []*vault
	// processes has every one that has run.
	processes []*process
	// fields have been added to the schema.
	fields int
}

func (s *soak) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func pick[T any](s *soak, from []T) T { return from[s.random.IntN(len(from))] }

func TestSoak(t *testing.T) {
	t.Logf("seed %d, for %s", *seed, *duration)
	s := &soak{T: t, random: rand.New(rand.NewPCG(*seed, 0)), server: kcptest.Start(t)}
	s.export = s.server.Workspace(t).Publish(t, widgets(0))
	s.offerVaults()
	for i := range 8 {
		s.tenants = append(s.tenants, s.newTenant(i < 3))
	}
	// The first is never stopped, so that its memory can be compared. The last two share their buckets.
	for _, index := range []int{0, 1, 1} {
		s.replicas = append(s.replicas, s.newReplica(index))
	}
	s.bindVaults()
	s.churn(60)
	s.awaitConvergence()
	before := s.replicas[0].weigh()

	done := map[string]int{}
	for began := time.Now(); time.Since(began) < *duration; {
		for _, i := range s.random.Perm(len(faults)) {
			if time.Since(began) < *duration {
				t.Logf("%4.0f s: %s", time.Since(began).Seconds(), faults[i].name)
				faults[i].run(s)
				s.churn(10)
				s.checkNoDataIsLost()
				done[faults[i].name]++
			}
		}
	}
	if done[faults[0].name] == 0 {
		faults[0].run(s)
	}

	s.awaitConvergence()
	s.checkMemory(before)
	s.checkNoFinalizerIsStuck()
	for _, r := range s.replicas {
		r.terminate()
	}
	s.checkJournals()
	t.Logf("faults: %v", done)
}

func widgets(fields int) publish.Export {
	export := publish.Export{Name: "widgets", CRDs: publish.MustReadCRDs(api.CRDs)[1:], Claims: []publish.Claim{{Resource: "configmaps"}}}
	for i := range fields {
		export.CRDs[0].Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties[fmt.Sprint("field", i)] = apiextensionsv1.JSONSchemaProps{Type: "string"}
	}
	return export
}
