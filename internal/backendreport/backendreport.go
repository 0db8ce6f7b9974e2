// Package backendreport defines the ConfigMaps in which the leader reports whether it can reach each backend.
// "status" and "doctor" read them, and so need no credentials for the backends.
package backendreport

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/terminal"
)

// The label, the names and the keys of reports are stored in provider workspaces, and must never change.
const (
	// Label marks the ConfigMaps that are reports.
	Label = "bindery.dev/backend"

	namePrefix = "bindery-backend-"
	dataKey    = "backend.json"
)

const (
	// RenewPeriod is how often the leader writes a report that has not changed.
	RenewPeriod = 5 * time.Minute
	// maxAge is the age from which a report is ignored, because no leader uses that backend any more.
	maxAge = 3 * RenewPeriod
)

// A Report says whether a backend is up. Scripts read its JSON, so keys may only be added.
type Report struct {
	Name string `json:"name"`
	// Error is empty if the backend is up.
	Error string `json:"error,omitempty"`
	// Labels has the form "key=value,key=value".
	Labels   string `json:"labels,omitempty"`
	Cordoned bool   `json:"cordoned,omitempty"`
	// Since is when the backend went down or came up, and CheckedAt is when the report was written.
	Since     time.Time `json:"since"`
	CheckedAt time.Time `json:"checkedAt"`
}

// ConfigMap returns the stored form of the report.
func (r Report) ConfigMap(namespace string) *corev1.ConfigMap {
	text, _ := json.Marshal(r) // Strings and times of this millennium always encode.
	digest := sha256.Sum256([]byte(r.Name))
	name := fmt.Sprintf("%s%x", namePrefix, digest[:6])
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{Label: "true"}},
		Data:       map[string]string{dataKey: string(text)},
	}
}

// List returns the current reports in a namespace of the provider workspace, sorted by name. Their text is safe to
// print on a terminal.
func List(ctx context.Context, provider client.Reader, namespace string) ([]Report, error) {
	var stored corev1.ConfigMapList
	if err := provider.List(ctx, &stored, client.InNamespace(namespace), client.HasLabels{Label}); err != nil {
		return nil, err
	}
	var reports []Report
	for _, configMap := range stored.Items {
		var r Report
		if json.Unmarshal([]byte(configMap.Data[dataKey]), &r) != nil || time.Since(r.CheckedAt) > maxAge {
			continue
		}
		r.Name = terminal.Line(r.Name)
		r.Error = terminal.Line(r.Error)
		r.Labels = terminal.Line(r.Labels)
		reports = append(reports, r)
	}
	slices.SortFunc(reports, func(a, b Report) int { return cmp.Compare(a.Name, b.Name) })
	return reports, nil
}
