package listwatch

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	kjson "sigs.k8s.io/json"
)

// decodeAllEvents returns a line for each event up to the first error.
func decodeAllEvents(body io.Reader) []string {
	var lines []string
	s := newStream(body, false)
	for {
		eventType, item, err := decodeEvent(s)
		if err != nil {
			return lines
		}
		lines = append(lines, string(eventType)+" "+describe(item))
	}
}

// The events must not depend on how the network splits the stream, and a stream that is cut must give a
// prefix of them.
func FuzzWatchStream(f *testing.F) {
	f.Add(`{"type":"ADDED","object":{"metadata":{"name":"a","resourceVersion":"1"}}}`+"\n"+
		`{"type":"MODIFIED","object":{"count":300,"metadata":{"name":"a","resourceVersion":"2"}}}`, uint(90))
	f.Add(`{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"3"}}}{"type":"ERROR","object":{"code":410}}`, uint(7))
	f.Add(`{"type":"DELETED","object":null}`+"\r\n"+`{"object":[],"type":7}`, uint(33))
	f.Add(`<html>Bad Gateway</html>`, uint(0))
	f.Fuzz(func(t *testing.T, text string, cut uint) {
		whole := decodeAllEvents(strings.NewReader(text))
		if diff := cmp.Diff(whole, decodeAllEvents(iotest.OneByteReader(strings.NewReader(text)))); diff != "" {
			t.Fatalf("reading byte by byte gives other events:\n%s", diff)
		}
		partial := decodeAllEvents(strings.NewReader(text[:cut%uint(len(text)+1)]))
		if len(partial) > len(whole) || !slices.Equal(partial, whole[:len(partial)]) {
			t.Fatalf("the cut stream gives %q, which does not begin %q", partial, whole)
		}
	})
}

// A list that is accepted must have as many items as a plain decoder finds, because a missing one would be
// taken for a deletion.
func FuzzList(f *testing.F) {
	f.Add(list)
	f.Add(`{"metadata":{"resourceVersion":"9"},"items":null}`)
	f.Add(`{"metadata":{"resourceVersion":"9"},"items":[null,{},{"count":"x"}]}`)
	f.Add(`{"metadata":{"resourceVersion":"9"},"items":[{}`)
	f.Fuzz(func(t *testing.T, text string) {
		items, _, err := decodeList(strings.NewReader(text))
		if err != nil {
			return
		}
		var plain struct {
			Items []json.RawMessage `json:"items"`
		}
		if err := kjson.NewDecoderCaseSensitivePreserveInts(strings.NewReader(text)).Decode(&plain); err != nil {
			t.Fatalf("accepted a list that is not valid: %v", err)
		}
		if len(items) != len(plain.Items) {
			t.Fatalf("got %d items of %d", len(items), len(plain.Items))
		}
	})
}
