package manifest

import (
	"fmt"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// A position is where a value stands in a file.
type position struct {
	file string
	// source is the "file:line" at which the value's document starts.
	source string
	// document returns the syntax of that document, or nil. path leads from there to the value.
	document func() *yaml.Node
	path     string
}

func yamlPosition(file string, root *yaml.Node) position {
	return position{file: file, source: fmt.Sprintf("%s:%d", file, root.Line), document: func() *yaml.Node { return root }}
}

// jsonPosition parses the text as YAML, which knows lines, but only once a line is asked for.
func jsonPosition(file string, text []byte) position {
	return position{file: file, source: file + ":1", document: sync.OnceValue(func() *yaml.Node {
		var document yaml.Node
		if yaml.Unmarshal(text, &document) != nil || len(document.Content) == 0 {
			return nil
		}
		return document.Content[0]
	})}
}

func (p position) child(step string) position {
	p.path += step
	return p
}

// SourceOf returns the "file:line" of a field such as spec.resources[0].id. For a field that the object lacks, it
// returns that of the nearest field above it.
func (o Object) SourceOf(field string) string {
	node := o.position.document()
	if node == nil {
		return o.Source
	}
	line := node.Line
	for path := o.position.path + "." + field; path != "" && node != nil; {
		var found int
		node, found, path = descend(node, strings.TrimPrefix(path, "."))
		if node != nil {
			line = found
		}
	}
	return fmt.Sprintf("%s:%d", o.position.file, line)
}

// descend follows the first step of a path. It returns nil if node has no such key or item.
func descend(node *yaml.Node, path string) (next *yaml.Node, line int, rest string) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Kind == yaml.SequenceNode {
		digits, rest, _ := strings.Cut(strings.TrimPrefix(path, "["), "]")
		index, err := strconv.Atoi(digits)
		if err != nil || index < 0 || index >= len(node.Content) {
			return nil, 0, ""
		}
		return node.Content[index], node.Content[index].Line, rest
	}

	// A key may have dots in it, so the longest key that starts the path wins.
	rest = path
	for i := 0; i+1 < len(node.Content); i += 2 {
		key := node.Content[i]
		after, matches := cutKey(path, key.Value)
		if matches && len(after) < len(rest) {
			next, line, rest = node.Content[i+1], key.Line, after
		}
	}
	return next, line, rest
}

// cutKey removes a key from the start of a path, where it is written as key or as [key].
func cutKey(path, key string) (rest string, found bool) {
	if rest, found := strings.CutPrefix(path, "["+key+"]"); found {
		return rest, true
	}
	rest, found = strings.CutPrefix(path, key)
	return rest, found && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
