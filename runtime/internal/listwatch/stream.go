package listwatch

import (
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// A stream splits the answer to a list or a watch into the JSON of its objects. It holds one object at a time.
type stream struct {
	*jsontext.Decoder
	keepManagedFields bool
	// text is the object that readObject has read last, and metadata is the part of it that holds its metadata.
	text     []byte
	metadata []byte
}

func newStream(r io.Reader, keepManagedFields bool) *stream {
	return &stream{
		Decoder:           jsontext.NewDecoder(r, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)),
		keepManagedFields: keepManagedFields,
	}
}

// readObject reads the next value into s.text. It leaves out metadata.managedFields, which is often half of an object.
// That loses nothing: an update without managedFields leaves the server's alone.
func (s *stream) readObject() error {
	s.text = s.text[:0]
	s.metadata = nil
	return s.copyValue(topLevel)
}

// A level says which part of an object copyValue is reading.
type level int

const (
	topLevel level = iota
	inMetadata
	elsewhere
)

// copyValue appends the next value to s.text. It looks into the value only as far as managedFields may be in it.
func (s *stream) copyValue(at level) error {
	if at == elsewhere || s.PeekKind() != '{' {
		value, err := s.ReadValue()
		s.text = append(s.text, value...)
		return err
	}

	start := len(s.text)
	s.text = append(s.text, '{')
	err := s.forEachMember(func(name jsontext.Value) error {
		if at == inMetadata && !s.keepManagedFields && string(name) == `"managedFields"` {
			_, err := s.ReadValue()
			return err
		}
		if isFirst := len(s.text) == start+1; !isFirst {
			s.text = append(s.text, ',')
		}
		s.text = append(s.text, name...)
		s.text = append(s.text, ':')
		if at == topLevel && string(name) == `"metadata"` {
			return s.copyValue(inMetadata)
		}
		return s.copyValue(elsewhere)
	})
	s.text = append(s.text, '}')
	if at == inMetadata {
		s.metadata = s.text[start:]
	}
	return err
}

// forEachMember reads a JSON object. readValue gets each name with its quotes, and must read the value that follows.
// The name is valid until then.
func (s *stream) forEachMember(readValue func(name jsontext.Value) error) error {
	if err := s.expect('{'); err != nil {
		return err
	}
	for s.PeekKind() != '}' {
		name, err := s.ReadValue()
		if err != nil {
			return err
		}
		if err := readValue(name); err != nil {
			return err
		}
	}
	return s.expect('}')
}

// expect consumes one token, which must be of the given kind.
func (s *stream) expect(want jsontext.Kind) error {
	token, err := s.ReadToken()
	if err != nil {
		return err
	}
	if token.Kind() != want {
		return fmt.Errorf("the server's answer is not a list or a watch: found %v in place of %v", token.Kind(), want)
	}
	return nil
}
