package console

import (
	"fmt"
	"strings"

	"github.com/bindery-kcp/bindery/pkg/provider"
)

// These are in pixels.
const (
	nodeWidth  = 210
	nodeHeight = 72
	columnGap  = 56
	rowGap     = 16
	margin     = 2
)

// A graph is laid out for an SVG. Each node is in the column after the last of those that it depends on.
type graph struct {
	Width, Height         int
	NodeWidth, NodeHeight int
	Nodes                 []node
	// Edges are SVG paths.
	Edges []string
}

type node struct {
	provider.Part
	X, Y   int
	column int
}

// Title has what the node's box may cut off, and what the arrows show.
func (n node) Title() string {
	title := fmt.Sprintf("%s (%s): %s", n.ID, n.Description, n.Health.Text)
	if len(n.DependsOn) > 0 {
		title += ". It depends on " + strings.Join(n.DependsOn, ", ")
	}
	return title
}

// Symbol is the same as the style sheet gives a state.
func (n node) Symbol() string {
	switch n.Health.State {
	case provider.StateGood:
		return "✓"
	case provider.StateBusy:
		return "◐"
	case provider.StateBad:
		return "✕"
	default:
		return "○"
	}
}

func layOut(parts []provider.Part) *graph {
	g := &graph{NodeWidth: nodeWidth, NodeHeight: nodeHeight}
	byID := map[string]node{}
	rowsInColumn := map[int]int{}
	for _, part := range parts[:min(len(parts), maxRows)] {
		n := node{Part: part}
		var dependencies []node
		for _, id := range part.DependsOn {
			if dependency, isEarlier := byID[id]; isEarlier {
				dependencies = append(dependencies, dependency)
				n.column = max(n.column, dependency.column+1)
			}
		}
		n.X = margin + n.column*(nodeWidth+columnGap)
		n.Y = margin + rowsInColumn[n.column]*(nodeHeight+rowGap)
		rowsInColumn[n.column]++

		for _, from := range dependencies {
			g.Edges = append(g.Edges, edge(from, n))
		}
		byID[n.ID] = n
		g.Nodes = append(g.Nodes, n)
		g.Width = max(g.Width, n.X+nodeWidth+margin)
		g.Height = max(g.Height, n.Y+nodeHeight+margin)
	}
	return g
}

// edge returns a curve from the right of one node to the left of another.
func edge(from, to node) string {
	x1, y1 := from.X+nodeWidth, from.Y+nodeHeight/2
	x2, y2 := to.X, to.Y+nodeHeight/2
	return fmt.Sprintf("M%d %d C%d %d %d %d %d %d", x1, y1, x1+columnGap/2, y1, x2-columnGap/2, y2, x2, y2)
}
