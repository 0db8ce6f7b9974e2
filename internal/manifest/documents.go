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
	utiljson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "sigs.k8s.io/yaml"
)

// Documents calls visit for each document in r that is not empty, with the "file:line" at which it starts
// and its content as JSON values. It stops at the first error.
func Documents(name string, r io.Reader, visit func(source string, content any) error) error {
	return documents(name, r, func(at position, content any) error { return visit(at.source, content) })
}

func documents(name string, r io.Reader, visit func(at position, content any) error) error {
	data, err := readText(name, r)
	if err != nil {
		return err
	}

	// JSON is tried first, because it can have tabs and escapes that YAML parsers refuse.
	var content any
	if utiljson.Unmarshal(data, &content) != nil {
		return yamlDocuments(name, data, visit)
	}
	if isTooDeep(content, 0) {
		return fileError(name, tooDeepError(1))
	}
	if content == nil {
		return nil
	}
	return visit(jsonPosition(name, data), content)
}

func yamlDocuments(name string, data []byte, visit func(at position, content any) error) error {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fileError(name, withLine(err, data))
		}

		content, err := toJSONValues(&document)
		if err != nil {
			return fileError(name, err)
		}
		if content == nil {
			continue
		}
		if err := visit(yamlPosition(name, document.Content[0]), content); err != nil {
			return err
		}
	}
}

// toJSONValues converts a document with kubectl's YAML library, so that a scalar such as "yes" or "010"
// means what it means to kubectl.
func toJSONValues(document *yaml.Node) (any, error) {
	if err := checkDocument(document); err != nil {
		return nil, err
	}
	yamlText, err := yaml.Marshal(document)
	if err != nil {
		return nil, err
	}
	jsonText, err := kubeyaml.YAMLToJSON(yamlText)
	if err != nil {
		return nil, fmt.Errorf("in the document at line %d: %w", document.Content[0].Line, err)
	}
	var content any
	err = utiljson.Unmarshal(jsonText, &content)
	return content, err
}

// Decode decodes the only document in r into a Go value, by its yaml tags. If r has no document, the value
// is left unchanged.
func Decode(name string, r io.Reader, into any) error {
	data, err := readText(name, r)
	if err != nil {
		return err
	}
	if err := decodeOnlyDocument(data, into); err != nil {
		return fileError(name, err)
	}
	return nil
}

func decodeOnlyDocument(data []byte, into any) error {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoded := false
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return withLine(err, data)
		}

		root := document.Content[0]
		if root.Tag == "!!null" {
			continue
		}
		if decoded {
			return fmt.Errorf("line %d: a second document; remove the --- between the two", root.Line)
		}
		if err := checkDocument(&document); err != nil {
			return err
		}
		if err := document.Decode(into); err != nil {
			return err
		}
		decoded = true
	}
}

// readText reads at most MaxSize bytes, and converts text with a byte-order mark to plain UTF-8.
func readText(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB; split it into several files", name, MaxSize>>20)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	// Files that were joined with cat have a byte-order mark at the start of each part.
	return bytes.ReplaceAll(data, []byte("\n\ufeff"), []byte("\n")), nil
}

// fileError puts a parser's error on one line, after the name of the file.
func fileError(name string, err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	return fmt.Errorf("%s: %s", name, strings.Join(strings.Fields(message), " "))
}
