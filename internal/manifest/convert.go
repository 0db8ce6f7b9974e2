package manifest

import (
	"encoding/json"

	kjson "sigs.k8s.io/json"
)

// Convert fills a Go value from the content of a document, by its json tags. An unknown field is an error.
func Convert[T any](content any, into *T) error {
	data, err := json.Marshal(content)
	if err != nil {
		return err
	}
	strictErrs, err := kjson.UnmarshalStrict(data, into)
	if err != nil {
		return err
	}
	if len(strictErrs) > 0 {
		return strictErrs[0]
	}
	return nil
}
