package migration

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// annotation is the annotation of an export that holds its Records as JSON. It is stored, so its format must
// never change.
const annotation = "bindery.dev/migrations"

// A Record says how far the migration of one resource has got. It is kept on the export, which tenants cannot
// write. A binding's storageVersions cannot serve instead, because kcp never removes a version from them.
type Record struct {
	// Schema is the schema to whose storage version the objects are migrated. The record counts only while
	// the export has that schema.
	Schema string `json:"schema"`
	// Done is true once every object is stored in that version.
	Done bool `json:"done,omitempty"`
	// StartedAt holds, by endpoint URL, the highest resource version of an object when the migration started.
	// An object with a higher one has been written since, and so is in the storage version.
	StartedAt map[string]string `json:"startedAt,omitempty"`
}

// Records holds a Record by resource, which is "<plural>.<group>".
type Records map[string]Record

// RecordsOf returns the records of an export.
func RecordsOf(export metav1.Object) Records {
	var records Records
	err := json.Unmarshal([]byte(export.GetAnnotations()[annotation]), &records)
	if err != nil || records == nil {
		return Records{} // Without a record, nothing counts as migrated.
	}
	return records
}

// For returns the record of a resource, or an empty one if that is not for the given schema.
func (r Records) For(resource, schemaName string) Record {
	if r[resource].Schema != schemaName {
		return Record{Schema: schemaName}
	}
	return r[resource]
}

// WriteTo replaces the records of an export.
func (r Records) WriteTo(export metav1.Object) error {
	if len(r) == 0 {
		annotations := export.GetAnnotations()
		delete(annotations, annotation)
		export.SetAnnotations(annotations)
		return nil
	}
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	export.SetAnnotations(labels.Merge(export.GetAnnotations(), labels.Set{annotation: string(text)}))
	return nil
}
