package console

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/fleet"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

// metadataOnly has the server send no more than the metadata of a list's items. That leaves out the values of Secrets.
const metadataOnly = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"

// A liveObject is what the console keeps of an object that it has read. That leaves out its spec.
type liveObject struct {
	location
	conditions []metav1.Condition
	details    provider.Details
	parts      []provider.Part
	detailsErr error
}

// A location says where an object's children and events are.
type location struct {
	export   *survey.Export
	endpoint *survey.Endpoint
	key      fleet.Key
	uid      types.UID
}

func (c *Console) readObject(ctx context.Context, item *fleet.Item) (liveObject, error) {
	var live liveObject
	live.key = item.Key
	for _, export := range c.fleet.Exports() {
		if index := slices.IndexFunc(export.Endpoints, func(e *survey.Endpoint) bool { return e.URL == item.URL }); index >= 0 {
			live.export, live.endpoint = export, export.Endpoints[index]
		}
	}
	if live.endpoint == nil {
		return live, errors.New("its endpoint is out of sight")
	}

	obj := survey.Object{Tenant: &survey.Tenant{Cluster: item.Cluster}}
	collection := kcpapi.ResourcePath(item.Cluster.Path(), item.Resource.WithVersion(item.Version), item.Namespace)
	if err := survey.ReadJSON(ctx, live.endpoint.REST.Get().AbsPath(collection, item.Name), &obj.Object); err != nil {
		return live, err
	}
	live.uid = obj.GetUID()
	live.conditions = conditionsOf(obj)
	live.details, live.detailsErr = c.Details(ctx, item.Export, obj)
	for _, p := range c.Providers {
		if p.Parts != nil {
			parts, err := p.Parts(ctx, c.Workspace, item.Export, &obj.Unstructured)
			live.parts = append(live.parts, parts...)
			live.detailsErr = cmp.Or(live.detailsErr, err)
		}
	}
	return live, nil
}

// conditionsOf leaves out what does not have the form of a condition.
func conditionsOf(obj survey.Object) []metav1.Condition {
	items, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
	var conditions []metav1.Condition
	for _, item := range items[:min(len(items), maxRows+1)] {
		var condition metav1.Condition
		if fields, ok := item.(map[string]any); ok && runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &condition) == nil {
			conditions = append(conditions, condition)
		}
	}
	return conditions
}

type relatedObjects struct {
	children     []metav1.PartialObjectMetadata
	childrenErr  error
	claimsEvents bool
	// events has the newest first.
	events    []corev1.Event
	eventsErr error
}

func (c *Console) readRelated(ctx context.Context, owner location) relatedObjects {
	var related relatedObjects
	resources := kcpapi.ExportedResources(owner.export.APIExport)
	for _, claim := range owner.export.Spec.PermissionClaims {
		if claim.Resource == "events" {
			related.claimsEvents = related.claimsEvents || claim.Group == ""
		} else {
			resources = append(resources, schema.GroupResource{Group: claim.Group, Resource: claim.Resource})
		}
	}

	for _, resource := range resources {
		children, err := owner.children(ctx, resource)
		related.children = append(related.children, children...)
		// A cluster-scoped kind is not served below a namespace, and cannot be a child of what is in one.
		if !survey.IsNotServed(err) {
			related.childrenErr = cmp.Or(related.childrenErr, err)
		}
	}
	if related.claimsEvents {
		related.events, related.eventsErr = c.readEvents(ctx, owner)
	}
	return related
}

// readEvents falls back to the tenant's workspace, because a claim may allow only writing events, as a Blueprint's does.
func (c *Console) readEvents(ctx context.Context, owner location) ([]corev1.Event, error) {
	events, err := owner.events(ctx, owner.endpoint.REST)
	if !apierrors.IsForbidden(err) {
		return events, err
	}
	server, err := c.Workspace.ServerClient()
	if err != nil {
		return nil, err
	}
	return owner.events(ctx, server)
}

func (l location) children(ctx context.Context, resource schema.GroupResource) ([]metav1.PartialObjectMetadata, error) {
	versions, err := l.endpoint.ServedVersions(ctx, resource)
	if err != nil {
		return nil, err
	}
	collection := kcpapi.ResourcePath(l.key.Cluster.Path(), resource.WithVersion(versions[0]), l.key.Namespace)
	var list metav1.PartialObjectMetadataList
	if err := survey.ReadJSON(ctx, l.endpoint.REST.Get().AbsPath(collection).SetHeader("Accept", metadataOnly), &list); err != nil {
		return nil, err
	}

	var children []metav1.PartialObjectMetadata
	for _, obj := range list.Items {
		if slices.ContainsFunc(obj.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == l.uid }) {
			// kubectl copies a whole Secret into an annotation, so no more than this is kept.
			children = append(children, metav1.PartialObjectMetadata{
				TypeMeta:   metav1.TypeMeta{Kind: resource.String()},
				ObjectMeta: metav1.ObjectMeta{Namespace: obj.Namespace, Name: obj.Name, CreationTimestamp: obj.CreationTimestamp},
			})
		}
	}
	return children, nil
}

func (l location) events(ctx context.Context, server rest.Interface) ([]corev1.Event, error) {
	collection := kcpapi.ResourcePath(l.key.Cluster.Path(), corev1.SchemeGroupVersion.WithResource("events"), cmp.Or(l.key.Namespace, "default"))
	aboutObject := fields.OneTermEqualSelector("involvedObject.uid", string(l.uid))
	var list corev1.EventList
	err := survey.ReadJSON(ctx, server.Get().AbsPath(collection).Param("fieldSelector", aboutObject.String()), &list)
	slices.SortFunc(list.Items, func(a, b corev1.Event) int { return b.LastTimestamp.Compare(a.LastTimestamp.Time) })
	return list.Items[:min(len(list.Items), maxRows+1)], err
}
