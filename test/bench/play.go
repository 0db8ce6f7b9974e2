package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/test/bench/api"
	"github.com/bindery-kcp/bindery/test/bench/fleet"
	"github.com/bindery-kcp/bindery/test/bench/report"
	"github.com/bindery-kcp/bindery/test/bench/simulator"
	"github.com/bindery-kcp/bindery/test/bench/subject"
)

// editPeriod is slow enough for a real kcp on 2 cores to keep up with.
const editPeriod = 20 * time.Millisecond

// A stage is a real fleet or a simulated one.
type stage interface {
	Access() (provider *rest.Config, endpoint string)
	Edit(ctx context.Context, n int) error
	ClusterOf(n int) logicalcluster.Name
	Close()
}

func (o *options) open(ctx context.Context, scene report.Scene) (stage, error) {
	if scene.Simulated {
		return simulator.Start(scene.Tenants), nil
	}
	return fleet.Open(ctx, o.store, scene.Tenants, o.progress)
}

// maxComparedTenants is the largest fleet that the floor can hold on a machine with 24 GB.
const maxComparedTenants = 300_000

// takesPart reports whether a subject runs in a scene.
func takesPart(name string, scene report.Scene) bool {
	switch {
	case scene.Tenants > maxComparedTenants:
		return name == subject.Register
	case name == subject.Split:
		return scene.Simulated // On a real kcp, each run would wait for the Leases of the one before.
	case name == subject.Unstructured || name == subject.UnstructuredFloor:
		return !scene.Write
	default:
		return true
	}
}

// play lets the subjects take turns, so that a drift of the machine hits all alike.
func (o *options) play(ctx context.Context, scene report.Scene) ([]report.Result, error) {
	subjects := slices.DeleteFunc(slices.Clone(o.subjects), func(name string) bool { return !takesPart(name, scene) })
	results, runs := make([]report.Result, len(subjects)), o.runs
	if scene.Write {
		runs = o.writingRuns
	}
	var current stage
	closeStage := func() {
		if current != nil {
			current.Close()
			current = nil
		}
	}
	defer closeStage()
	for run := range runs {
		for i, name := range subjects {
			if results[i].Stopped() != "" {
				continue
			}
			if current == nil {
				opened, err := o.open(ctx, scene)
				if err != nil {
					return nil, err
				}
				current = opened
			}
			figures, err := o.measure(ctx, scene, name, current)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			fmt.Fprintf(o.progress, "%s, %d tenants, %s, run %d: %+.4v\n", scene.Title(), scene.Tenants, name, run+1, figures)
			results[i] = report.Result{Scene: scene, Subject: name, Runs: append(results[i].Runs, figures)}
			if scene.Write {
				closeStage() // The next subject must find the same work to do.
			}
		}
	}
	if i := slices.Index(subjects, subject.Register); i >= 0 && o.failovers > 0 && !scene.Write && !scene.Simulated {
		provider, _ := current.Access()
		var err error
		if results[i].Failover, err = failOver(ctx, provider, o.failovers); err != nil {
			return nil, fmt.Errorf("failing over: %w", err)
		}
		if results[i].Status, err = timeStatus(ctx, provider, o.failovers); err != nil {
			return nil, fmt.Errorf("status: %w", err)
		}
	}
	return results, nil
}

func (o *options) measure(ctx context.Context, scene report.Scene, name string, on stage) (figures subject.Figures, err error) {
	provider, endpoint := on.Access()
	var objects []int
	for n := range scene.Tenants * api.ObjectsPerTenant {
		if subject.Serves(name, on.ClusterOf(n)) {
			objects = append(objects, n)
		}
	}
	job := subject.Job{
		Subject: name, Host: provider.Host, Token: provider.BearerToken, CA: provider.CAData, Endpoint: endpoint,
		Write: scene.Write, Objects: len(objects), Edits: min(o.edits, len(objects)), MemoryCap: int64(o.memoryCapGB * 1e9),
	}
	if o.profile {
		job.Profile = filepath.Join(o.out, name)
	}
	limit := o.timeCap
	if scene.Write || scene.Tenants > maxComparedTenants {
		limit = o.longTimeCap
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	errTimeCap := fmt.Errorf("time cap of %s", limit)
	timer := time.AfterFunc(limit, func() { stop(errTimeCap) })
	defer timer.Stop()
	// The cap can strike at any step, even before the subject has started.
	defer func() {
		if err != nil && errors.Is(context.Cause(ctx), errTimeCap) {
			figures, err = subject.Figures{Stopped: errTimeCap.Error()}, nil
		}
	}()

	logPath := filepath.Join(o.out, name+".log")
	answers, wait, err := startSubject(ctx, job, logPath)
	if err != nil {
		return figures, err
	}
	defer func() { stop(nil); wait() }()
	if err = answers.Decode(&figures); err == nil && figures.Stopped == "" {
		timer.Reset(limit + time.Duration(job.Edits)*editPeriod)
		if err = edit(ctx, on, objects, job.Edits); err == nil {
			err = answers.Decode(&figures)
		}
	}
	if err != nil {
		return figures, fmt.Errorf("%w; see %s", err, logPath)
	}
	return figures, nil
}

func startSubject(ctx context.Context, job subject.Job, logPath string) (answers *json.Decoder, wait func(), err error) {
	self, errSelf := os.Executable()
	input, errJob := json.Marshal(job)
	log, errLog := os.Create(logPath)
	if err := errors.Join(errSelf, errJob, errLog); err != nil {
		return nil, nil, err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, self)
	cmd.Env, cmd.Stderr = append(os.Environ(), subjectVariable+"=1"), log
	stdin, errIn := cmd.StdinPipe() // It stays open: the subject ends when it closes.
	stdout, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut, cmd.Start()); err != nil {
		return nil, nil, err
	}
	_, _ = bytes.NewReader(input).WriteTo(stdin) // A subject that did not get it gives no answer.
	return json.NewDecoder(stdout), func() { _ = cmd.Wait() }, nil
}

// edit changes n different objects at a steady pace, the same ones for every subject.
func edit(ctx context.Context, on stage, objects []int, n int) error {
	tick := time.NewTicker(editPeriod)
	defer tick.Stop()
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(objects))[:n] {
		<-tick.C
		if err := errors.Join(ctx.Err(), on.Edit(ctx, objects[i])); err != nil {
			return err
		}
	}
	return nil
}

// timeStatus does what "bindery status" does.
func timeStatus(ctx context.Context, cfg *rest.Config, rounds int) (seconds []float64, _ error) {
	for range rounds {
		began := time.Now()
		provider, err := survey.Open(cfg)
		if err != nil {
			return nil, err
		}
		found, err := provider.Report(ctx, nil, nil, nil)
		if err != nil || found.Exports[0].Error != "" {
			return nil, fmt.Errorf("%+.200v: %w", found, err)
		}
		seconds = append(seconds, time.Since(began).Seconds())
	}
	return seconds, nil
}
