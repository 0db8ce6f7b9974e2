package listwatch

import (
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"
)

// likeAPIMachinery makes package json give the results of apimachinery's decoder, in less than half the time.
// FuzzDecodingEqualsAPIMachinery compares the two.
var likeAPIMachinery = json.JoinOptions(
	jsonv1.DefaultOptionsV1(),
	json.MatchCaseInsensitiveNames(false),
	jsonv1.ReportErrorsWithLegacySemantics(false), // It would scan each object once more.
	json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFromFunc(unmarshalUntyped),
		json.UnmarshalFromFunc(unmarshalTime),
	)),
)

// unmarshalUntyped keeps whole numbers as int64, where package json would make them float64.
func unmarshalUntyped(from *jsontext.Decoder, into *any) error {
	text, err := from.ReadValue()
	if err != nil {
		return err
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(text, into)
}

// unmarshalTime saves the second decoder that the type's own method starts for each timestamp.
func unmarshalTime(from *jsontext.Decoder, into *metav1.Time) error {
	if from.PeekKind() != '"' {
		return errors.ErrUnsupported // This leaves the value to the type's own method.
	}
	token, err := from.ReadToken()
	if err != nil {
		return err
	}
	parsed, err := time.Parse(time.RFC3339, token.String())
	into.Time = parsed.Local()
	return err
}

// unmarshal decodes text into a new object.
func unmarshal[T any](text []byte, newObject func() (obj T, target any)) (T, error) {
	obj, target := newObject()
	if _, isUntyped := target.(*map[string]any); !isUntyped {
		if json.Unmarshal(text, target, likeAPIMachinery) == nil {
			return obj, nil
		}
		obj, target = newObject()
	}
	// apimachinery decides what does not fit a type, and words the error. It also accepts more struct tags.
	return obj, kjson.UnmarshalCaseSensitivePreserveInts(text, target)
}
