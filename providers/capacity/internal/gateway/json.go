package gateway

import (
	"errors"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

var errNotProto = errors.New("the value is not a protobuf message")

// strictJSON is connect's JSON codec, except that it refuses unknown keys. A mistyped "count" would otherwise buy
// the default. Its value is the codec's name.
type strictJSON string

func (c strictJSON) Name() string { return string(c) }

func (strictJSON) Marshal(value any) ([]byte, error) {
	message, ok := value.(proto.Message)
	if !ok {
		return nil, errNotProto
	}
	return protojson.Marshal(message)
}

func (strictJSON) Unmarshal(data []byte, into any) error {
	message, ok := into.(proto.Message)
	if !ok {
		return errNotProto
	}
	return protojson.Unmarshal(data, message)
}
