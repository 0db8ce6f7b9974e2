package survey

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An Offer is an object in the provider workspace that a provider turns into a service, with its Ready condition.
type Offer struct {
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Ready   bool   `json:"ready"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// Offers lists the objects of a kind. It returns none if the kind is not installed, or if the credentials may not list it.
func (w *Workspace) Offers(ctx context.Context, kind schema.GroupVersionKind) ([]Offer, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind)
	err := w.List(ctx, list)
	if meta.IsNoMatchError(err) || apierrors.IsForbidden(err) {
		return nil, nil
	}

	var offers []Offer
	for _, item := range list.Items {
		ready := findCondition(Object{Unstructured: item}, "Ready")
		offer := Offer{Kind: kind.Kind, Name: item.GetName(), Ready: ready["status"] == "True"}
		offer.Reason, _ = ready["reason"].(string)
		offer.Message, _ = ready["message"].(string)
		offers = append(offers, offer)
	}
	return offers, err
}
