// Package manifest reads Kubernetes objects from YAML or JSON, as people and tools save them.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	kubeyaml "sigs.k8s.io/yaml"
)

const (
	// MaxSize is the most that one file may hold.
	MaxSize = 32 << 20
	// maxDepth bounds nesting, and maxNodes the size of a document once its aliases are expanded.
	maxDepth = 200
	maxNodes = 1_000_000
)

// An Object is one object of a file.
type Object struct {
	*unstructured.Unstructured
	// Source is the file and line at which its document starts.
	Source string
}

// Text reads a file of at most MaxSize, in UTF-8 or with a byte-order mark, as plain UTF-8.
func Text(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB; split it into several files", name, MaxSize>>20)
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	// Files that were joined with cat have a mark at the start of each part.
	return bytes.ReplaceAll(data, []byte("\n\ufeff"), []byte("\n")), nil
}

// Read returns the objects in r. It passes over empty documents and unpacks lists.
func Read(name string, r io.Reader) (objects []Object, _ error) {
	err := visit(name, r, func(source string, content any) error {
		found, err := unpack(source, content)
		objects = append(objects, found...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}

func visit(name string, r io.Reader, each func(source string, content any) error) error {
	data, err := Text(name, r)
	if err != nil {
		return err
	}
	err = documents(data, func(line int, content any) error { return each(fmt.Sprintf("%s:%d", name, line), content) })
	if _, located := errors.AsType[locatedError](err); err != nil && !located {
		return fmt.Errorf("%s: %s", name, strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " "))
	}
	return err
}

type locatedError string

func (e locatedError) Error() string { return string(e) }

func documents(data []byte, visit func(line int, content any) error) error {
	// JSON is tried first: it may hold tabs and escapes that YAML parsers refuse.
	var content any
	if json.Unmarshal(data, &content) == nil {
		if tooDeep(content, 0) {
			return errTooDeep(1)
		}
		return visit(1, content)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return withLine(err, data)
		}
		content, err := convert(&document)
		if err != nil {
			return err
		}
		if err := visit(document.Content[0].Line, content); err != nil {
			return err
		}
	}
}

// convert goes through the YAML library of kubectl, so that scalars mean what they mean there.
func convert(document *yaml.Node) (any, error) {
	budget := maxNodes
	if err := inspect(document, 0, &budget); err != nil {
		return nil, err
	}
	text, err := yaml.Marshal(document)
	if err != nil {
		return nil, err
	}
	if text, err = kubeyaml.YAMLToJSON(text); err != nil {
		return nil, fmt.Errorf("in the document at line %d: %w", document.Content[0].Line, err)
	}
	var content any
	err = json.Unmarshal(text, &content)
	return content, err
}

// inspect enforces the limits and refuses a key that is given twice.
func inspect(node *yaml.Node, depth int, budget *int) error {
	if depth > maxDepth {
		return errTooDeep(node.Line)
	}
	if *budget--; *budget < 0 {
		return fmt.Errorf("line %d: more than the limit of %d values, with aliases expanded", node.Line, maxNodes)
	}
	node.HeadComment, node.LineComment, node.FootComment = "", "", ""
	if node.Kind == yaml.AliasNode {
		return inspect(node.Alias, depth+1, budget)
	}
	if node.Kind == yaml.ScalarNode && node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		node.Style = yaml.DoubleQuotedStyle // The encoder does not write every folded text back as it was.
	}
	keys := map[string]bool{}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Value != "<<" {
			if keys[child.Value] {
				return fmt.Errorf("line %d: the key %q is given twice; remove one, or put --- between two objects", child.Line, child.Value)
			}
			keys[child.Value] = true
		}
		if err := inspect(child, depth+1, budget); err != nil {
			return err
		}
	}
	return nil
}

func errTooDeep(line int) error {
	return fmt.Errorf("line %d: nested deeper than the limit of %d levels", line, maxDepth)
}

func tooDeep(content any, depth int) bool {
	switch content := content.(type) {
	case map[string]any:
		for _, value := range content {
			if tooDeep(value, depth+1) {
				return true
			}
		}
	case []any:
		for _, value := range content {
			if tooDeep(value, depth+1) {
				return true
			}
		}
	}
	return depth > maxDepth
}

func unpack(source string, content any) ([]Object, error) {
	if content == nil {
		return nil, nil
	}
	items, isList := content.([]any)
	if !isList {
		fields, _ := content.(map[string]any)
		obj := &unstructured.Unstructured{Object: fields}
		if obj.GetKind() == "" || obj.GetAPIVersion() == "" {
			return nil, locatedError(source + ": not a Kubernetes object; it needs apiVersion and kind")
		}
		if items, isList = fields["items"].([]any); !isList || !strings.HasSuffix(obj.GetKind(), "List") {
			return []Object{{obj, source}}, nil
		}
	}
	var objects []Object
	for _, item := range items {
		found, err := unpack(source, item)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

// Map returns the one mapping in r, which is empty if r has only comments and empty documents.
func Map(name string, r io.Reader) (found map[string]any, _ error) {
	err := visit(name, r, func(source string, content any) error {
		fields, ok := content.(map[string]any)
		switch {
		case content == nil:
		case !ok:
			return locatedError(source + ": not a mapping; write lines of KEY: VALUE")
		case found != nil:
			return locatedError(source + ": a second document; remove the --- between the two")
		default:
			found = fields
		}
		return nil
	})
	return found, err
}

// Decode fills into from the one document in r, by its yaml tags. It leaves into alone if r has no document.
func Decode(name string, r io.Reader, into any) error {
	data, err := Text(name, r)
	if err != nil {
		return err
	}
	found, decoder := false, yaml.NewDecoder(bytes.NewReader(data))
	for {
		document, budget := yaml.Node{}, maxNodes
		switch err = decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			err = withLine(err, data)
		case document.Content[0].Tag == "!!null":
		case found:
			err = fmt.Errorf("line %d: a second document; remove the --- between the two", document.Content[0].Line)
		default:
			if found, err = true, inspect(&document, 0, &budget); err == nil {
				err = document.Decode(into)
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %s", name, strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " "))
		}
	}
}

// Documents calls each with every document that is not empty, and the file and line at which it starts.
func Documents(name string, r io.Reader, each func(source string, content any) error) error {
	return visit(name, r, func(source string, content any) error {
		if content == nil {
			return nil
		}
		if err := each(source, content); err != nil {
			return locatedError(err.Error())
		}
		return nil
	})
}
