// Bench compares Bindery with the floor and with the stock stack. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/test/bench/report"
	"github.com/bindery-kcp/bindery/test/bench/subject"
)

// subjectVariable is set in the processes that the benchmark starts of itself.
const subjectVariable = "BINDERY_BENCH_SUBJECT"

type options struct {
	reading, writing, simulated []int
	subjects                    []string
	runs, writingRuns, edits    int
	failovers                   int
	timeCap, longTimeCap        time.Duration
	memoryCapGB                 float64
	store, out                  string
	profile                     bool
	progress                    io.Writer
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	if os.Getenv(subjectVariable) != "" {
		err = subject.Serve(ctx, os.Stdin, os.Stdout, os.Stderr)
	} else {
		err = bench(ctx, os.Args[1:], os.Stdout, os.Stderr)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parse(args []string) (*options, error) {
	cache, err := launcher.CacheDir()
	if err != nil {
		return nil, err
	}
	o, flags := &options{}, pflag.NewFlagSet("bench", pflag.ExitOnError)
	flags.IntSliceVar(&o.reading, "reading", []int{100, 300, 1000}, "sizes of the real fleets for the reading workload; 0 for none")
	flags.IntSliceVar(&o.writing, "writing", []int{100, 300, 1000}, "sizes of the real fleets for the writing workload; 0 for none")
	flags.IntSliceVar(&o.simulated, "simulated", []int{1000, 10_000, 100_000, 1_000_000}, "sizes of the simulated fleets; 0 for none")
	flags.StringSliceVar(&o.subjects, "subjects", subject.Names, "what to run")
	flags.IntVar(&o.runs, "runs", 3, "runs of the reading workload")
	flags.IntVar(&o.writingRuns, "writing-runs", 1, "runs of the writing workload, each on a new copy of the fleet")
	flags.IntVar(&o.edits, "edits", 400, "edits in each run")
	flags.IntVar(&o.failovers, "failovers", 5, "clean stops of a leader, and as many crashes and runs of status, on each real fleet of the reading workload")
	flags.DurationVar(&o.timeCap, "time-cap", 2*time.Minute, "stop a reading subject that has not reconciled every object by then")
	flags.DurationVar(&o.longTimeCap, "writing-time-cap", 10*time.Minute, "the same for a writing subject, and for a fleet that only Register runs on")
	flags.Float64Var(&o.memoryCapGB, "memory-cap", 16, "stop a subject whose resident size passes this many GB")
	flags.StringVar(&o.store, "store", filepath.Join(cache, "fleet"), "folder that keeps the real fleets")
	flags.StringVar(&o.out, "out", "bench-results", "folder for results, plot, logs and profiles; results that are there are kept")
	flags.BoolVar(&o.profile, "profile", false, "write CPU and heap profiles")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	for _, name := range o.subjects {
		if !slices.Contains(subject.Names, name) {
			return nil, fmt.Errorf("there is no subject %q, only %v", name, subject.Names)
		}
	}
	if o.runs < 1 || o.writingRuns < 1 || o.edits < 1 {
		return nil, errors.New("--runs, --writing-runs and --edits must be at least 1")
	}
	return o, nil
}

func (o *options) scenes() (scenes []report.Scene) {
	add := func(sizes []int, scene report.Scene) {
		for _, scene.Tenants = range sizes {
			if scene.Tenants > 0 {
				scenes = append(scenes, scene)
			}
		}
	}
	add(o.reading, report.Scene{})
	add(o.simulated, report.Scene{Simulated: true})
	add(o.writing, report.Scene{Write: true})
	return scenes
}

func bench(ctx context.Context, args []string, out, progress io.Writer) error {
	o, err := parse(args)
	if err != nil {
		return err
	}
	o.progress = progress
	path := filepath.Join(o.out, "results.json")
	results, err := report.Load(path)
	if err := errors.Join(err, os.MkdirAll(o.out, 0o750)); err != nil {
		return err
	}
	for _, scene := range o.scenes() {
		measured, err := o.play(ctx, scene)
		if err != nil {
			return fmt.Errorf("%s, %d tenants: %w", scene.Title(), scene.Tenants, err)
		}
		for _, result := range measured {
			results = results.With(result)
		}
		if err := results.Save(path); err != nil {
			return err
		}
	}
	fmt.Fprint(out, results.Tables())
	return os.WriteFile(filepath.Join(o.out, "performance.svg"), []byte(results.Plot()), 0o600)
}
