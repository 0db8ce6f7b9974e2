package listwatch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	kjson "sigs.k8s.io/json"
)

// A stream decodes JSON values one by one, directly into their Go types. It also keeps the text of the
// current value, so that a value which does not fit its type can be decoded again for its metadata.
type stream struct {
	kjson.Decoder
	// buffered holds what the Decoder has read since offset.
	buffered bytes.Buffer
	offset   int64
}

// A value is the result of decoding one well-formed JSON value.
type value struct {
	// text is valid until the stream decodes the next value.
	text []byte
	// typeErr is set if the value does not fit the Go type.
	typeErr error
}

func newStream(r io.Reader) *stream {
	s := &stream{}
	s.Decoder = kjson.NewDecoderCaseSensitivePreserveInts(io.TeeReader(r, &s.buffered))
	return s
}

// decodeValue decodes the next value into target. It returns an error only if the stream is broken or
// has ended. After a value that merely does not fit target, the stream can be read on.
func (s *stream) decodeValue(target any) (value, error) {
	s.takeDecodedText() // Drop what came before the value.
	err := s.Decode(target)
	text := bytes.TrimLeft(s.takeDecodedText(), ", \t\r\n")
	if err != nil && json.Valid(text) {
		return value{text: text, typeErr: err}, nil
	}
	return value{text: text}, err
}

// takeDecodedText returns the text that the Decoder has consumed since the last call.
func (s *stream) takeDecodedText() []byte {
	n := s.InputOffset() - s.offset
	s.offset += n
	return s.buffered.Next(int(n))
}

// expect consumes one token, which must be the given delimiter.
func (s *stream) expect(want json.Delim) error {
	token, err := s.Token()
	if err != nil {
		return err
	}
	if token != want {
		return fmt.Errorf("the server's answer is not a list: found %v in place of %v", token, want)
	}
	return nil
}
