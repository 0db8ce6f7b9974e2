// Package report keeps the benchmark's results, and shows them as tables and a plot.
package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/bindery-kcp/bindery/test/bench/subject"
)

// A Scene is a fleet and a workload.
type Scene struct {
	Write, Simulated bool
	Tenants          int
}

// A Result is the runs of one subject in one scene.
type Result struct {
	Scene
	Subject  string
	Runs     []subject.Figures
	Failover Failover `json:",omitzero"`
	// Status has the seconds that "bindery status" took.
	Status []float64 `json:",omitempty"`
}

// Failover has the seconds from each stop of a leader to the first reconcile of the next.
type Failover struct{ Clean, Crash []float64 }

// Results are kept between invocations, so that a long benchmark can be run in parts.
type Results []Result

// Load reads results. A missing file has none.
func Load(path string) (Results, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var results Results
	if err == nil {
		err = json.Unmarshal(data, &results)
	}
	return results, err
}

// Save writes the results.
func (rs Results) Save(path string) error {
	data, err := json.MarshalIndent(rs, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

// With returns the results with r in place of an earlier one of its scene and subject.
func (rs Results) With(r Result) Results {
	rs = append(slices.DeleteFunc(rs, func(old Result) bool { return old.Scene == r.Scene && old.Subject == r.Subject }), r)
	rank := func(r Result) []int {
		number := map[bool]int{true: 1}
		return []int{number[r.Write], number[r.Simulated], r.Tenants, slices.Index(subject.Names, r.Subject)}
	}
	slices.SortFunc(rs, func(a, b Result) int { return slices.Compare(rank(a), rank(b)) })
	return rs
}

// Stopped names the cap that ended a run, if one did.
func (r Result) Stopped() (limit string) {
	for _, run := range r.Runs {
		limit = cmp.Or(limit, run.Stopped)
	}
	return limit
}

// A figure is one column of the tables.
type figure struct {
	title, unit string
	scale       float64
	// ratio is set if the figure is also shown against the baseline's.
	ratio bool
	of    func(subject.Figures) float64
}

var (
	coldCPU    = figure{"Cold-start CPU", "s", 1, true, func(f subject.Figures) float64 { return f.ColdCPU }}
	editCPU    = figure{"CPU per edit", "ms", 1e3, true, func(f subject.Figures) float64 { return f.EditCPU }}
	liveMemory = figure{"Live memory", "MB", 1e-6, true, func(f subject.Figures) float64 { return f.LiveMemory }}
	figures    = []figure{
		{"Cold start", "s", 1, false, func(f subject.Figures) float64 { return f.ColdTime }},
		coldCPU, editCPU,
		{"p50", "ms", 1e3, false, func(f subject.Figures) float64 { return f.P50 }},
		{"p99", "ms", 1e3, false, func(f subject.Figures) float64 { return f.P99 }},
		liveMemory,
		{"Peak RSS", "MB", 1e-6, true, func(f subject.Figures) float64 { return f.PeakRSS }},
		{"Goroutines", "", 1, false, func(f subject.Figures) float64 { return f.Goroutines }},
		{"Requests", "", 1, false, func(f subject.Figures) float64 { return f.Requests }},
	}
)

func (f figure) heading() string {
	if f.unit == "" {
		return f.title
	}
	return f.title + ", " + f.unit
}

func (f figure) median(r Result) float64 {
	var values []float64
	for _, run := range r.Runs {
		values = append(values, f.of(run)*f.scale)
	}
	return median(values)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

var labels = map[string]string{
	subject.Floor:             "Floor",
	subject.Stock:             "Stock",
	subject.Register:          "Bindery, Register",
	subject.Builder:           "Bindery, mcbuilder",
	subject.UnstructuredFloor: "Floor, unstructured",
	subject.Unstructured:      "Bindery, unstructured",
	subject.Split:             "Bindery, one of four",
}
