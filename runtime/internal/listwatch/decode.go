package listwatch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	kjson "sigs.k8s.io/json"
)

// A stream decodes JSON values one by one, straight into their Go types. It
// keeps the text of the current value, which is looked at again only if the
// value did not fit.
type stream struct {
	kjson.Decoder
	text   bytes.Buffer
	offset int64 // of the first byte of text
}

func newStream(r io.Reader) *stream {
	s := &stream{}
	s.Decoder = kjson.NewDecoderCaseSensitivePreserveInts(io.TeeReader(r, &s.text))
	return s
}

// next decodes one value. If the value is whole but does not fit, the error is
// returned as misfit, and the stream carries on. The text is valid until the next call.
func (s *stream) next(into any) (text []byte, misfit, err error) {
	s.consume()
	err = s.Decode(into)
	text = bytes.TrimLeft(s.consume(), ", \t\r\n")
	if err != nil && json.Valid(text) {
		return text, err, nil
	}
	return text, nil, err
}

func (s *stream) consume() []byte {
	n := s.InputOffset() - s.offset
	s.offset += n
	return s.text.Next(int(n))
}

func (s *stream) expect(want json.Delim) error {
	token, err := s.Token()
	if err == nil && token != want {
		return fmt.Errorf("the server's answer is not a list: found %v in place of %v", token, want)
	}
	return err
}

func (l *Reflector[T]) decodeList(r io.Reader) (items []Item[T], version string, err error) {
	s := newStream(r)
	if err := s.expect('{'); err != nil {
		return nil, "", err
	}
	var meta metav1.ListMeta
	for s.More() {
		key, err := s.Token()
		switch {
		case err != nil:
		case key == "items":
			items, err = l.decodeItems(s)
		case key == "metadata":
			err = s.Decode(&meta)
		default:
			err = s.Decode(new(json.RawMessage))
		}
		if err != nil {
			return nil, "", err
		}
	}
	// Without this, a list that was cut short would pass for a shorter one.
	if err := s.expect('}'); err != nil {
		return nil, "", err
	}
	if meta.ResourceVersion == "" {
		return nil, "", errors.New("the server's answer is not a list: it has no resource version")
	}
	return items, meta.ResourceVersion, nil
}

func (l *Reflector[T]) decodeItems(s *stream) (items []Item[T], err error) {
	if token, err := s.Token(); err != nil || token == nil {
		return nil, err
	}
	for s.More() {
		obj, target := l.New()
		text, misfit, err := s.next(target)
		if err != nil {
			return nil, err
		}
		item := Item[T]{Object: obj}
		if misfit != nil {
			if item, err = misfitItem[T](text, misfit); err != nil {
				return nil, err
			}
		} else if l.Transform != nil {
			l.Transform(obj)
		}
		items = append(items, item)
	}
	return items, s.expect(']')
}

type event[O any] struct {
	Type   watch.EventType `json:"type"`
	Object O               `json:"object"`
}

func (l *Reflector[T]) decodeEvent(s *stream) (watch.EventType, Item[T], error) {
	obj, target := l.New()
	decoded := event[any]{Object: target}
	text, misfit, err := s.next(&decoded)
	if err != nil {
		return "", Item[T]{}, err
	}
	if misfit == nil && decoded.Type != watch.Error {
		if l.Transform != nil {
			l.Transform(obj)
		}
		return decoded.Type, Item[T]{Object: obj}, nil
	}
	var raw event[json.RawMessage]
	if err := kjson.UnmarshalCaseSensitivePreserveInts(text, &raw); err != nil {
		return "", Item[T]{}, err
	}
	if raw.Type == watch.Error {
		failure := &apierrors.StatusError{}
		if err := kjson.UnmarshalCaseSensitivePreserveInts(raw.Object, &failure.ErrStatus); err != nil {
			return "", Item[T]{}, err
		}
		return "", Item[T]{}, failure
	}
	item, err := misfitItem[T](raw.Object, misfit)
	return raw.Type, item, err
}

func misfitItem[T Object](text []byte, cause error) (Item[T], error) {
	var partial metav1.PartialObjectMetadata
	err := kjson.UnmarshalCaseSensitivePreserveInts(text, &partial)
	return Item[T]{Undecodable: &Undecodable{ObjectMeta: partial.ObjectMeta, Err: cause}}, err
}
