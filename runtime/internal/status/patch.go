package status

import (
	"encoding/json"
	"reflect"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const emptyJSONObject = "{}"

// statusPatch is the body of a merge patch of the status subresource.
type statusPatch struct {
	// Metadata holds only the resource version, which makes the patch fail if the object has changed.
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   json.RawMessage   `json:"status"`
}

// Patch returns the merge patch that turns the status of before into that of after, on condition that the
// object is still at after's resource version. It returns nil if the two are the same in JSON.
func (a Accessor) Patch(before, after client.Object) (client.Patch, error) {
	if a.Equal(before, after) {
		return nil, nil
	}
	beforeJSON, err := a.marshalStatus(before)
	if err != nil {
		return nil, err
	}
	afterJSON, err := a.marshalStatus(after)
	if err != nil {
		return nil, err
	}
	changes, err := jsonpatch.CreateMergePatch(beforeJSON, afterJSON)
	if err != nil {
		return nil, err
	}
	if string(changes) == emptyJSONObject {
		return nil, nil
	}

	// If the server may have no status yet, the whole status is sent. The difference alone would leave out
	// a required field whose value is zero.
	if a.hasEmptyStatus(before) {
		changes, err = jsonpatch.MergeMergePatches(afterJSON, changes)
		if err != nil {
			return nil, err
		}
	}
	body, err := json.Marshal(statusPatch{
		Metadata: metav1.ObjectMeta{ResourceVersion: after.GetResourceVersion()},
		Status:   changes,
	})
	return client.RawPatch(types.MergePatchType, body), err
}

func (a Accessor) marshalStatus(obj client.Object) ([]byte, error) {
	data, err := json.Marshal(a.statusOf(obj))
	if string(data) == "null" {
		return []byte(emptyJSONObject), nil
	}
	return data, err
}

func (a Accessor) hasEmptyStatus(obj client.Object) bool {
	status := a.statusOf(obj)
	return status == nil || reflect.ValueOf(status).Elem().IsZero()
}
