package listwatch

import (
	"encoding/json"
	"errors"
	"io"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	kjson "sigs.k8s.io/json"
)

// decodeList decodes the answer to a list request. A list that is cut short is an error, because its
// missing objects would look like deletions.
func (r *Reflector[T]) decodeList(body io.Reader) (items []Item[T], resourceVersion string, err error) {
	s := newStream(body)
	if err := s.expect('{'); err != nil {
		return nil, "", err
	}
	var listMeta metav1.ListMeta
	for s.More() {
		key, err := s.Token()
		if err != nil {
			return nil, "", err
		}
		switch key {
		case "items":
			items, err = r.decodeItems(s)
		case "metadata":
			err = s.Decode(&listMeta)
		default:
			err = s.Decode(new(json.RawMessage))
		}
		if err != nil {
			return nil, "", err
		}
	}
	if err := s.expect('}'); err != nil {
		return nil, "", err
	}
	if listMeta.ResourceVersion == "" {
		return nil, "", errors.New("the server's answer is not a list: it has no resource version")
	}
	return items, listMeta.ResourceVersion, nil
}

func (r *Reflector[T]) decodeItems(s *stream) ([]Item[T], error) {
	opening, err := s.Token()
	if err != nil {
		return nil, err
	}
	if opening == nil {
		return nil, nil // An empty list can have "items": null.
	}

	var items []Item[T]
	for s.More() {
		item, err := r.decodeItem(s)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, s.expect(']')
}

func (r *Reflector[T]) decodeItem(s *stream) (Item[T], error) {
	obj, target := r.New()
	decoded, err := s.decodeValue(target)
	if err != nil {
		return Item[T]{}, err
	}
	if decoded.typeErr != nil {
		return undecodableItem[T](decoded.text, decoded.typeErr)
	}
	return r.itemOf(obj), nil
}

type watchEvent[O any] struct {
	Type   watch.EventType `json:"type"`
	Object O               `json:"object"`
}

// decodeEvent decodes the next event of a watch. An ERROR event is returned as an *apierrors.StatusError.
func (r *Reflector[T]) decodeEvent(s *stream) (watch.EventType, Item[T], error) {
	obj, target := r.New()
	event := watchEvent[any]{Object: target}
	decoded, err := s.decodeValue(&event)
	if err != nil {
		return "", Item[T]{}, err
	}
	if decoded.typeErr == nil && event.Type != watch.Error {
		return event.Type, r.itemOf(obj), nil
	}

	// The event holds a Status, or an object that does not fit T. Either needs a second pass.
	var raw watchEvent[json.RawMessage]
	if err := kjson.UnmarshalCaseSensitivePreserveInts(decoded.text, &raw); err != nil {
		return "", Item[T]{}, err
	}
	if raw.Type == watch.Error {
		return "", Item[T]{}, decodeStatusError(raw.Object)
	}
	item, err := undecodableItem[T](raw.Object, decoded.typeErr)
	return raw.Type, item, err
}

func (r *Reflector[T]) itemOf(obj T) Item[T] {
	if r.Transform != nil {
		r.Transform(obj)
	}
	return Item[T]{Object: obj}
}

func decodeStatusError(text []byte) error {
	failure := &apierrors.StatusError{}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(text, &failure.ErrStatus); err != nil {
		return err
	}
	return failure
}

// undecodableItem decodes only the metadata of an object that does not fit T.
func undecodableItem[T Object](text []byte, cause error) (Item[T], error) {
	var partial metav1.PartialObjectMetadata
	err := kjson.UnmarshalCaseSensitivePreserveInts(text, &partial)
	return Item[T]{Undecodable: &Undecodable{ObjectMeta: partial.ObjectMeta, Err: cause}}, err
}
