package manifest

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxSize is the size limit of one file, in bytes.
	MaxSize = 32 << 20
	// maxDepth limits nesting.
	maxDepth = 200
	// maxNodes limits the size of a document with its aliases expanded. A short file can expand exponentially.
	maxNodes = 1_000_000
)

// checkDocument enforces the limits and refuses duplicate keys. It also normalizes the nodes, so that
// the document keeps its meaning when it is encoded again.
func checkDocument(document *yaml.Node) error {
	checker := nodeChecker{}
	return checker.check(document, 0)
}

// A nodeChecker counts the nodes of one document while it checks them.
type nodeChecker struct{ nodes int }

func (c *nodeChecker) check(node *yaml.Node, depth int) error {
	if depth > maxDepth {
		return tooDeepError(node.Line)
	}
	c.nodes++
	if c.nodes > maxNodes {
		return fmt.Errorf("line %d: more than the limit of %d values, with aliases expanded", node.Line, maxNodes)
	}

	normalize(node)
	if node.Kind == yaml.AliasNode {
		return c.check(node.Alias, depth+1)
	}

	keys := map[string]bool{}
	for i, child := range node.Content {
		// The content of a mapping alternates between keys and values. Only the merge key may be repeated.
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		if isKey && child.Value != "<<" {
			if keys[child.Value] {
				return fmt.Errorf("line %d: the key %q is given twice; remove one, or put --- between two objects",
					child.Line, child.Value)
			}
			keys[child.Value] = true
		}
		if err := c.check(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// normalize drops comments and turns block scalars into quoted ones, because the YAML encoder does not
// write all of them back as they were read.
func normalize(node *yaml.Node) {
	node.HeadComment = ""
	node.LineComment = ""
	node.FootComment = ""

	isBlock := node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0
	if node.Kind == yaml.ScalarNode && isBlock {
		node.Style = yaml.DoubleQuotedStyle
	}
}

// isTooDeep enforces maxDepth on content that was parsed as JSON.
func isTooDeep(content any, depth int) bool {
	switch content := content.(type) {
	case map[string]any:
		for _, value := range content {
			if isTooDeep(value, depth+1) {
				return true
			}
		}
	case []any:
		for _, value := range content {
			if isTooDeep(value, depth+1) {
				return true
			}
		}
	}
	return depth > maxDepth
}

func tooDeepError(line int) error {
	return fmt.Errorf("line %d: nested deeper than the limit of %d levels", line, maxDepth)
}
