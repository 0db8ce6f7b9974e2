package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bindery-kcp/bindery/test/bench/report"
)

func TestMain(m *testing.M) {
	if os.Getenv(subjectVariable) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func results(t *testing.T, args ...string) (report.Results, string) {
	t.Helper()
	out := t.TempDir()
	var tables strings.Builder
	args = append([]string{"--out", out, "--store", t.TempDir(), "--runs=1", "--edits=5", "--reading=0", "--writing=0", "--simulated=0"}, args...)
	if err := bench(t.Context(), args, &tables, t.Output()); err != nil {
		t.Fatal(err)
	}
	results, err := report.Load(filepath.Join(out, "results.json"))
	if err != nil {
		t.Fatal(err)
	}
	return results, tables.String()
}

// This keeps the benchmark working. It checks counts, and no speed.
func TestEverySubjectRunsAtATinySize(t *testing.T) {
	t.Parallel()
	all, tables := results(t, "--reading=2", "--writing=2", "--simulated=8", "--failovers=1")
	if len(all) != 17 || strings.Count(tables, "Bindery, Register") != 3 || !strings.Contains(tables, "Failover") {
		t.Fatalf("%d results:\n%s", len(all), tables)
	}
	for _, r := range all {
		if f := r.Runs[0]; f.Stopped != "" || f.ColdCPU <= 0 || f.P99 <= 0 || f.LiveMemory <= 0 || r.Write && f.Requests < 40 {
			t.Errorf("%+v", r)
		}
	}
}

func TestSimulatedTenantsCostOnlyPagesAndNoGoroutines(t *testing.T) {
	t.Parallel()
	all, tables := results(t, "--simulated=3,1000", "--subjects=register")
	few, many := all[0].Runs[0], all[1].Runs[0]
	const morePages = 20 // 1,000 bindings take 2 pages and 10,000 Widgets take 20, in place of one each.
	// The last watch may or may not have been opened when the last object is reconciled.
	if many.Requests > few.Requests+morePages+2 || many.Goroutines > few.Goroutines+2 || many.Goroutines > 150 || many.Stopped != "" {
		t.Error(tables)
	}
}

func TestCapsStopASubject(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{"--memory-cap=0.001": "stopped: memory cap", "--time-cap=1ms": "stopped: time cap", "--time-cap=1ns": "stopped: time cap"} {
		if _, tables := results(t, "--simulated=100", "--subjects=floor", flag); !strings.Contains(tables, want) {
			t.Errorf("with %s:\n%s", flag, tables)
		}
	}
}
