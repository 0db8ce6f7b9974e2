package manifest

import (
	"encoding/json"

	kjson "sigs.k8s.io/json"
)

// Convert fills in a Go value from the content of a document. A field that the value lacks is an error.
func Convert[T any](content any, into *T) error {
	data, err := json.Marshal(content)
	if err != nil {
		return err
	}
	unknown, err := kjson.UnmarshalStrict(data, into)
	if err == nil && len(unknown) > 0 {
		err = unknown[0]
	}
	return err
}
