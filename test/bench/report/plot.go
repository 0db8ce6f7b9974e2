package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/bindery-kcp/bindery/test/bench/subject"
)

const panelWidth, panelHeight, panelPitch, left, top = 240, 220, 310, 60, 40

var plotted = []string{subject.Floor, subject.Stock, subject.Register, subject.Builder}

var colours = map[string]string{subject.Floor: "#777777", subject.Stock: "#d55e00", subject.Register: "#0072b2", subject.Builder: "#009e73"}

// Plot draws the reading workload's cost against tenants, as SVG.
func (rs Results) Plot() string {
	rs = slices.DeleteFunc(slices.Clone(rs), func(r Result) bool {
		return r.Write || r.Stopped() != "" || !slices.Contains(plotted, r.Subject)
	})
	var svg strings.Builder
	svg.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" width="960" height="350" font-family="sans-serif" font-size="12">` + "\n")
	svg.WriteString(`<rect width="960" height="350" fill="white"/>` + "\n")
	for i, f := range []figure{coldCPU, editCPU, liveMemory} {
		if len(rs) > 0 {
			fmt.Fprintf(&svg, `<g transform="translate(%d %d)">`+"\n%s</g>\n", left+i*panelPitch, top, rs.panel(f))
		}
	}
	for i, name := range plotted {
		fmt.Fprintf(&svg, `<text x="%d" y="330" fill="%s" font-weight="bold">● %s</text>`+"\n", left+i*150, colours[name], labels[name])
	}
	svg.WriteString(`<text x="680" y="330">solid: real kcp; dashed: simulated</text>` + "\n</svg>\n")
	return svg.String()
}

// An axis is logarithmic, and spans whole powers of ten.
type axis struct{ low, high float64 }

func (rs Results) axis(value func(Result) float64) axis {
	a := axis{math.Inf(1), math.Inf(-1)}
	for _, r := range rs {
		power := math.Log10(max(value(r), 1e-6))
		a.low, a.high = min(a.low, math.Floor(power)), max(a.high, math.Ceil(power))
	}
	a.high = max(a.high, a.low+1)
	return a
}

func (a axis) at(value float64) float64 {
	return (math.Log10(max(value, 1e-6)) - a.low) / (a.high - a.low)
}

func (rs Results) panel(f figure) string {
	var svg strings.Builder
	across, up := rs.axis(func(r Result) float64 { return float64(r.Tenants) }), rs.axis(f.median)
	fmt.Fprintf(&svg, `<text y="-14" font-weight="bold">%s</text>`+"\n", f.heading())
	fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="middle">tenants</text>`+"\n", panelWidth/2, panelHeight+36)
	for power := across.low; power <= across.high; power++ {
		x := across.at(math.Pow(10, power)) * panelWidth
		fmt.Fprintf(&svg, `<path d="M%.0f 0V%d" stroke="#ddd"/><text x="%.0f" y="%d" text-anchor="middle">%s</text>`+"\n", x, panelHeight, x, panelHeight+18, number(math.Pow(10, power)))
	}
	for power := up.low; power <= up.high; power++ {
		y := (1 - up.at(math.Pow(10, power))) * panelHeight
		fmt.Fprintf(&svg, `<path d="M0 %.0fH%d" stroke="#ddd"/><text x="-6" y="%.0f" text-anchor="end">%s</text>`+"\n", y, panelWidth, y+4, number(math.Pow(10, power)))
	}
	for _, name := range plotted {
		for _, simulated := range []bool{false, true} {
			var points strings.Builder
			for _, r := range rs {
				if r.Subject == name && r.Simulated == simulated {
					x, y := across.at(float64(r.Tenants))*panelWidth, (1-up.at(f.median(r)))*panelHeight
					fmt.Fprintf(&points, "%.1f,%.1f ", x, y)
					fmt.Fprintf(&svg, `<circle cx="%.1f" cy="%.1f" r="3" stroke="%s" fill="%s"/>`, x, y, colours[name], map[bool]string{false: colours[name], true: "white"}[simulated])
				}
			}
			fmt.Fprintf(&svg, `<polyline points="%s" fill="none" stroke="%s" stroke-width="2" stroke-dasharray="%s"/>`+"\n",
				points.String(), colours[name], map[bool]string{false: "none", true: "5 4"}[simulated])
		}
	}
	return svg.String()
}
