// Package orphan defines the ConfigMaps in which a manager reports what it holds in backends.
//
// The marks in the backend decide what is held. The leader copies them into one ConfigMap for each orphan in the
// provider workspace, so that "status", "doctor" and "orphans" need no credentials for the backends.
package orphan

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The label, the names and the keys of reports are stored in provider workspaces, and must never change.
const (
	// Label marks the ConfigMaps that are reports.
	Label = "bindery.dev/orphan"

	namePrefix = "bindery-orphan-"
	dataKey    = "orphan.json"
)

// An Orphan is what one object, or one namespace of a tenant, has left in a backend without being seen deleted.
// Scripts read its JSON, so keys may only be added.
type Orphan struct {
	// ID identifies the orphan on the command line.
	ID        string `json:"id"`
	Export    string `json:"export"`
	Cluster   string `json:"cluster"`
	Workspace string `json:"workspace"`
	// Namespace, Kind and Name identify the object that is gone. Kind and Name are empty if the whole tenant is gone.
	Namespace string `json:"namespace,omitempty"`
	Kind      string `json:"kind,omitempty"`
	Name      string `json:"name,omitempty"`

	Backend          string `json:"backend"`
	BackendNamespace string `json:"backendNamespace"`
	// Children are the held children of an object, each as "Kind/name".
	Children []string `json:"children,omitempty"`

	HeldSince time.Time `json:"heldSince"`
	HeldUntil time.Time `json:"heldUntil"`
	// DeletionRequested is set by an operator, to end the retention now.
	DeletionRequested bool `json:"deletionRequested,omitempty"`
}

// WithID returns the orphan with its ID. The ID depends on HeldSince, so that a request to delete an orphan does
// not apply to an object that comes back and is lost again.
func (o Orphan) WithID() Orphan {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %d", []string{o.Backend, o.BackendNamespace, o.Kind, o.Name}, o.HeldSince.Unix()))
	o.ID = fmt.Sprintf("%x", digest[:6])
	return o
}

// Owner describes what is gone.
func (o Orphan) Owner() string {
	if o.Kind == "" {
		return strings.TrimSuffix("the tenant's namespace "+o.Namespace, " ")
	}
	return o.Kind + " " + strings.TrimPrefix(o.Namespace+"/"+o.Name, "/")
}

// ConfigMap returns the report of the orphan.
func (o Orphan) ConfigMap(namespace string) *corev1.ConfigMap {
	text, _ := json.Marshal(o) // Strings and times of this millennium always encode.
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: namePrefix + o.ID, Labels: map[string]string{Label: "true"}},
		Data:       map[string]string{dataKey: string(text)},
	}
}

// Read returns the orphan in a report. It returns false for any other object.
func Read(obj client.Object) (Orphan, bool) {
	configMap, ok := obj.(*corev1.ConfigMap)
	if !ok {
		return Orphan{}, false
	}
	var o Orphan
	err := json.Unmarshal([]byte(configMap.Data[dataKey]), &o)
	return o, err == nil && configMap.Name == namePrefix+o.ID
}

// List returns the orphans that are reported in a namespace of the provider workspace, sorted by export and tenant.
func List(ctx context.Context, provider client.Reader, namespace string) ([]Orphan, error) {
	var reports corev1.ConfigMapList
	if err := provider.List(ctx, &reports, client.InNamespace(namespace), client.HasLabels{Label}); err != nil {
		return nil, err
	}
	orphans := []Orphan{}
	for _, report := range reports.Items {
		if o, ok := Read(&report); ok {
			orphans = append(orphans, o)
		}
	}
	slices.SortFunc(orphans, func(a, b Orphan) int {
		return cmp.Or(cmp.Compare(a.Export, b.Export), cmp.Compare(a.Workspace, b.Workspace), cmp.Compare(a.Owner(), b.Owner()))
	})
	return orphans, nil
}
