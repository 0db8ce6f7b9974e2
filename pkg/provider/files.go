package provider

import (
	"io"
	"os"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bindery-kcp/bindery/internal/manifest"
)

// An Object is a Kubernetes object that was read from a file.
type Object struct {
	*unstructured.Unstructured
	// Source is the "file:line" at which the object's document starts.
	Source string
}

// ReadFile reads the Kubernetes objects in a YAML or JSON file. It accepts the same encodings and has the
// same limits as the "publish" command. The name "-" stands for standard input.
func ReadFile(name string) ([]Object, error) {
	located, err := ReadFileWithLines(name)
	var objects []Object
	for _, obj := range located {
		objects = append(objects, obj.Object)
	}
	return objects, err
}

// A LocatedObject is an Object that knows the lines of its fields.
type LocatedObject struct {
	Object
	read manifest.Object
}

// SourceOf returns the "file:line" of a field such as spec.resources[0].id. For a field that the object lacks, it
// returns that of the nearest field above it.
func (o LocatedObject) SourceOf(field string) string {
	return o.read.SourceOf(field)
}

// ReadFileWithLines is [ReadFile] for a command that points at the line of a mistake.
func ReadFileWithLines(name string) ([]LocatedObject, error) {
	if name == "-" {
		return readObjects("standard input", os.Stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readObjects(name, file)
}

func readObjects(name string, file io.Reader) ([]LocatedObject, error) {
	found, err := manifest.Read(name, file)
	if err != nil {
		return nil, err
	}
	var objects []LocatedObject
	for _, obj := range found {
		objects = append(objects, LocatedObject{Object: Object{Unstructured: obj.Unstructured, Source: obj.Source}, read: obj})
	}
	return objects, nil
}

// DecodeFile decodes a file with one YAML or JSON document into a Go value, by the rules of
// go.yaml.in/yaml/v3. It accepts the same encodings and has the same limits as [ReadFile], and its errors
// have line numbers. An empty file leaves the value unchanged.
func DecodeFile(name string, into any) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return manifest.Decode(name, file, into)
}
