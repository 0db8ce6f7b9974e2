package children

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// recordPrefix starts the name of the annotation that holds an applyRecord.
const recordPrefix = "fields.bindery.dev/"

// An applyRecord says what one controller last applied to a child. It does the job of kubectl's
// last-applied-configuration, but holds no values. It is stored on children as "<digest> <paths>", so
// its format must never change.
type applyRecord struct {
	// digest is a hash of the desired fields.
	digest string
	// paths lists those fields in the format of managedFields.
	paths string
}

// RecordKey returns the annotation in which a controller keeps its applyRecord. Its results must never change.
func RecordKey(controller string) string {
	if key := recordPrefix + controller; len(validation.IsQualifiedName(key)) == 0 {
		return key
	}
	digest := sha256.Sum256([]byte(controller))
	return fmt.Sprintf("%s%x", recordPrefix, digest[:16])
}

func fieldManager(controller string) string {
	return "bindery/" + strings.TrimPrefix(RecordKey(controller), recordPrefix)
}

func recordOf(child *unstructured.Unstructured, controller string) applyRecord {
	text, _, _ := unstructured.NestedString(child.Object, "metadata", "annotations", RecordKey(controller))
	digest, paths, _ := strings.Cut(text, " ")
	return applyRecord{digest: digest, paths: paths}
}

func setRecord(child *unstructured.Unstructured, controller string, record applyRecord) {
	child.SetAnnotations(withEntry(child.GetAnnotations(), RecordKey(controller), record.digest+" "+record.paths))
}

// withEntry returns a copy of labels or annotations, which may be nil, with one more entry.
func withEntry(entries map[string]string, key, value string) map[string]string {
	return labels.Merge(entries, labels.Set{key: value})
}

// digestOf hashes the desired fields of a child. It leaves out the values of a Secret, because a weak
// password could be guessed from its hash.
func digestOf(desired *unstructured.Unstructured) (string, error) {
	content := desired.Object
	if data, ok := content["data"].(map[string]any); ok && desired.GroupVersionKind().GroupKind() == secretKind {
		keys := map[string]bool{}
		for key := range data {
			keys[key] = true
		}
		content = maps.Clone(content)
		content["data"] = keys
	}
	text, err := json.Marshal(content)
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256(text)
	return hex.EncodeToString(digest[:8]), nil
}
