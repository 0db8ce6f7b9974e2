package listwatch

import (
	"errors"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/kcp-dev/logicalcluster/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	kjson "sigs.k8s.io/json"
)

// decodePage reads one page of a list, and calls found each time that the stream holds another of its objects.
// A page that is cut short is an error, because its missing objects would look like deletions.
func decodePage(s *stream, found func() error) (metav1.ListMeta, error) {
	var listMeta metav1.ListMeta
	err := s.forEachMember(func(name jsontext.Value) error {
		switch string(name) {
		case `"items"`:
			return readItems(s, found)
		case `"metadata"`:
			return json.UnmarshalDecode(s.Decoder, &listMeta)
		default:
			return s.SkipValue()
		}
	})
	if err == nil && listMeta.ResourceVersion == "" {
		err = errors.New("the server's answer is not a list: it has no resource version")
	}
	return listMeta, err
}

func readItems(s *stream, found func() error) error {
	if s.PeekKind() == 'n' {
		return s.SkipValue() // An empty list can have "items": null.
	}
	if err := s.expect('['); err != nil {
		return err
	}
	for s.PeekKind() != ']' {
		if err := s.readObject(); err != nil {
			return err
		}
		if err := found(); err != nil {
			return err
		}
	}
	return s.expect(']')
}

// readEvent reads the next event of a watch, after which the stream holds the event's object. It returns io.EOF
// at the end of the watch, and an *apierrors.StatusError for an ERROR event.
func readEvent(s *stream) (watch.EventType, error) {
	var eventType watch.EventType
	hasObject := false
	err := s.forEachMember(func(name jsontext.Value) error {
		switch string(name) {
		case `"type"`:
			return json.UnmarshalDecode(s.Decoder, &eventType)
		case `"object"`:
			hasObject = true
			return s.readObject()
		default:
			return s.SkipValue()
		}
	})
	switch {
	case errors.Is(err, io.EOF) && s.StackDepth() > 0:
		return "", io.ErrUnexpectedEOF
	case err != nil:
		return "", err
	case !hasObject:
		return "", errors.New("the server's answer is not a watch: an event has no object")
	case eventType == watch.Error:
		return "", decodeStatusError(s.text)
	default:
		return eventType, nil
	}
}

func decodeStatusError(text []byte) error {
	failure := &apierrors.StatusError{}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(text, &failure.ErrStatus); err != nil {
		return err
	}
	return failure
}

// A header is the little that is decoded of an object before it is known to be wanted.
type header struct {
	Namespace       string `json:"namespace"`
	ResourceVersion string `json:"resourceVersion"`
	Annotations     struct {
		Cluster logicalcluster.Name `json:"kcp.io/cluster"`
	} `json:"annotations"`
}

// isSkipped reports whether Wants refuses the object that the stream holds. If so, it returns its resource version.
func (r *Reflector[T]) isSkipped(s *stream) (resourceVersion string, skipped bool) {
	if r.Wants == nil {
		return "", false
	}
	var h header
	if err := json.Unmarshal(s.metadata, &h, jsontext.AllowDuplicateNames(true)); err != nil {
		return "", false // decodeItem reports what is wrong with it.
	}
	return h.ResourceVersion, !r.Wants(h.Annotations.Cluster, h.Namespace)
}

// decodeItem decodes the object that the stream holds. Of one that does not fit T, it decodes only the metadata.
func (r *Reflector[T]) decodeItem(s *stream) (Item[T], error) {
	obj, typeErr := unmarshal(s.text, r.New)
	if typeErr != nil {
		var partial metav1.PartialObjectMetadata
		err := kjson.UnmarshalCaseSensitivePreserveInts(s.text, &partial)
		return Item[T]{Undecodable: &Undecodable{ObjectMeta: partial.ObjectMeta, Err: typeErr}}, err
	}
	if r.Transform != nil {
		r.Transform(obj)
	}
	return Item[T]{Object: obj, JSON: s.text}, nil
}
