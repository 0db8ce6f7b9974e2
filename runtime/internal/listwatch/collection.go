package listwatch

import "k8s.io/client-go/rest"

// A Collection says which objects to list and watch.
type Collection struct {
	// Path is the URL path of the resource.
	Path          string
	LabelSelector string
	FieldSelector string
	// MetadataOnly asks the server to leave out everything but each object's metadata.
	MetadataOnly bool
	// MaxPageSize is the most objects in one page of a list. Default: 500.
	MaxPageSize int
}

// These are the Accept headers for a list and for a watch with MetadataOnly. A server that does not know them
// sends whole objects.
const (
	asMetadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
	asMetadata     = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
)

// newRequest returns a request for the collection. metadataAccept is used only if that is MetadataOnly.
func (c Collection) newRequest(client *rest.RESTClient, metadataAccept string) *rest.Request {
	// client-go's own retries are turned off, because they would hide failures from the Sink.
	request := client.Get().AbsPath(c.Path).MaxRetries(0)
	if c.LabelSelector != "" {
		request.Param("labelSelector", c.LabelSelector)
	}
	if c.FieldSelector != "" {
		request.Param("fieldSelector", c.FieldSelector)
	}
	if c.MetadataOnly {
		request.SetHeader("Accept", metadataAccept)
	}
	return request
}
