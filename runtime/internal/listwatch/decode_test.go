package listwatch

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

type thing struct {
	metav1.ObjectMeta `json:"metadata"`
	Period            metav1.Duration `json:"period"`
	Count             int8            `json:"count"`
}

var things = &Reflector[*thing]{New: NewStruct[thing]}

// decodeList returns the items of one page, and its resource version.
func decodeList(body io.Reader) (items []Item[*thing], version string, err error) {
	s := newStream(body, false)
	listMeta, err := decodePage(s, func() error {
		item, err := things.decodeItem(s)
		items = append(items, item)
		return err
	})
	return items, listMeta.ResourceVersion, err
}

func decodeEvent(s *stream) (watch.EventType, Item[*thing], error) {
	eventType, err := readEvent(s)
	if err != nil {
		return "", Item[*thing]{}, err
	}
	item, err := things.decodeItem(s)
	return eventType, item, err
}

func describe(item Item[*thing]) string {
	if item.Undecodable != nil {
		return "undecodable " + item.Undecodable.Name + " " + item.resourceVersion()
	}
	return item.Object.Name + " " + item.resourceVersion()
}

const list = `{"kind":"ThingList","items":[ {"metadata":{"name":"a","resourceVersion":"1"}} ,
 {"period":"never","metadata":{"name":"b","resourceVersion":"2"}},{"count":300,"metadata":{"name":"c","resourceVersion":"3"}},
 {"metadata":{"name":"d","resourceVersion":"4"}}],"metadata":{"resourceVersion":"9"}}`

func TestListCarriesOnPastUndecodableObjects(t *testing.T) {
	for _, r := range []io.Reader{strings.NewReader(list), iotest.OneByteReader(strings.NewReader(list))} {
		items, version, err := decodeList(r)
		var got []string
		for _, item := range items {
			got = append(got, describe(item))
		}
		if want := []string{"a 1", "undecodable b 2", "undecodable c 3", "d 4"}; err != nil || version != "9" || !slices.Equal(got, want) {
			t.Errorf("got %q at version %q, %v; want %q", got, version, err, want)
		}
	}
}

// A shorter list would look like deletions.
func TestListThatIsCutAnywhereIsAnError(t *testing.T) {
	const itemsLast = `{"metadata":{"resourceVersion":"9"},"items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}]}`
	for _, text := range []string{list, itemsLast} {
		for n := range len(text) {
			if items, _, err := decodeList(strings.NewReader(text[:n])); err == nil {
				t.Fatalf("%q passes for a list of %d", text[:n], len(items))
			}
		}
	}
	for _, text := range []string{`{}`, `[]`, `<html>`, `{"kind":"Status","metadata":{}}`} {
		if _, _, err := decodeList(strings.NewReader(text)); err == nil {
			t.Errorf("%s passes for a list", text)
		}
	}
}

func TestEvents(t *testing.T) {
	s := newStream(strings.NewReader(`{"type":"ADDED","object":{"metadata":{"name":"a","resourceVersion":"1"}}}
{"type":"DELETED","object":{"period":"never","metadata":{"name":"b","resourceVersion":"2"}}}
{"type":"ERROR","object":{"kind":"Status","status":"Failure","reason":"Expired","code":410}}
{"type":"ADDED","object":{"meta`), false)
	for _, want := range []string{"ADDED a 1", "DELETED undecodable b 2"} {
		kind, item, err := decodeEvent(s)
		if err != nil || string(kind)+" "+describe(item) != want {
			t.Fatalf("got %s %+v, %v; want %s", kind, item, err, want)
		}
	}
	if _, _, err := decodeEvent(s); !apierrors.IsResourceExpired(err) {
		t.Errorf("an ERROR event gives %v", err)
	}
	if _, _, err := decodeEvent(s); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("half an event gives %v", err)
	}
}
