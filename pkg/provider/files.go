package provider

import (
	"os"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bindery-kcp/bindery/internal/manifest"
)

// An Object is one object of a file.
type Object struct {
	*unstructured.Unstructured
	// Source is the file and line at which it starts.
	Source string
}

// ReadFile reads objects from YAML or JSON as "publish" does, with the same limits. The name - is standard input.
func ReadFile(name string) (objects []Object, err error) {
	file := os.Stdin
	if name == "-" {
		name = "standard input"
	} else if file, err = os.Open(name); err != nil {
		return nil, err
	}
	defer file.Close()
	found, err := manifest.Read(name, file)
	for _, obj := range found {
		objects = append(objects, Object(obj))
	}
	return objects, err
}

// DecodeFile reads a file with one document of YAML or JSON into a value, as go.yaml.in/yaml/v3 does, and with
// the encodings and limits of ReadFile. A mistake is reported with its line. An empty file leaves into as it is.
func DecodeFile(name string, into any) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return manifest.Decode(name, file, into)
}
