package listwatch

import (
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	kjson "sigs.k8s.io/json"
)

// everything has a field of each sort that API types have.
type everything struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Text     string               `json:"text"`
	Small    int8                 `json:"small"`
	Large    int64                `json:"large"`
	Unsigned uint32               `json:"unsigned"`
	Float    float64              `json:"float"`
	Quoted   int                  `json:"quoted,string"`
	Flag     *bool                `json:"flag,omitempty"`
	Bytes    []byte               `json:"bytes"`
	Pair     [2]int               `json:"pair"`
	List     []thing              `json:"list"`
	ByName   map[string]*thing    `json:"byName"`
	ByNumber map[int]string       `json:"byNumber"`
	Any      any                  `json:"any"`
	Untyped  map[string]any       `json:"untyped"`
	Raw      runtime.RawExtension `json:"raw"`
	Quantity resource.Quantity    `json:"quantity"`
	Port     intstr.IntOrString   `json:"port"`
	Time     *metav1.Time         `json:"time"`
	Micro    metav1.MicroTime     `json:"micro"`
	Ignored  string               `json:"-"`
	Untagged string
}

var decodingSeeds = []string{
	`{"kind":"K","metadata":{"name":"a","creationTimestamp":"2026-01-01T00:00:00Z","labels":{"a":"b"},"generation":3}}`,
	`{"metadata":{"managedFields":[{"manager":"m","fieldsV1":{"f:spec":{}}}],"name":"a"},"untyped":{"managedFields":1}}`,
	`{"Text":"upper","TEXT":"all","untagged":"lower","Untagged":"exact","Metadata":{"Name":"a"},"-":"x","Ignored":"x"}`,
	`{"large":9223372036854775807,"any":9007199254740993,"untyped":{"int":1,"float":1.0,"exp":1e3,"huge":1e19,"list":[-0,2.5]}}`,
	`{"small":128}`, `{"small":1.0}`, `{"large":1e3}`, `{"unsigned":-1}`, `{"float":1e999}`, `{"quoted":"12"}`, `{"quoted":12}`,
	`{"text":"a","text":"b","byName":{"a":{"count":1}},"byName":{"a":{"period":"1s"},"b":null},"any":{"a":1},"any":{"b":2}}`,
	`{"list":[{"count":1},{"count":2}],"list":[{"period":"1h"}],"pair":[1,2,3],"byNumber":{"1":"a","-2":"b"}}`,
	`{"text":null,"flag":null,"bytes":null,"list":null,"time":null,"raw":null,"quantity":null,"metadata":null,"any":null}`,
	`{"text":"\ud800 \u00e9 \"` + "\xff" + `","t\u0065xt":"escaped","bytes":"YQ==","list":[],"untyped":{}}`,
	`{"bytes":"YQ\n=="}`, `{"bytes":[1,2]}`, `{"time":"2026-01-01T01:00:00+01:00"}`, `{"time":""}`, `{"time":7}`,
	`{"raw":{ "a" : 1 },"quantity":"500m","port":"http","micro":"2026-01-01T00:00:00.000001Z"}`,
	`{"data":{"a":"YQ=="},"spec":{"replicas":2,"template":{"spec":{"containers":[{"resources":{"limits":{"cpu":0.5}}}]}}}}`,
	`null`, `[]`, `{"text":`,
}

// The whole way from the stream to an object must give what apimachinery gives for the same text.
func FuzzDecodingEqualsAPIMachinery(f *testing.F) {
	for _, seed := range decodingSeeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		compareDecoders[everything](t, text)
		compareDecoders[corev1.Secret](t, text)
		compareDecoders[appsv1.Deployment](t, text)
		compareDecoders[map[string]any](t, text)
	})
}

func compareDecoders[S any](t *testing.T, text string) {
	t.Helper()
	want := new(S)
	wantErr := kjson.UnmarshalCaseSensitivePreserveInts([]byte(text), want)

	s := newStream(strings.NewReader(text), true)
	err := s.readObject()
	if hasMore := strings.Trim(text[s.InputOffset():], " \t\r\n") != ""; err == nil && hasMore {
		return // In a stream, that is the next object.
	}
	var got *S
	if err == nil {
		got, err = unmarshal(s.text, NewStruct[S])
	}

	if (err == nil) != (wantErr == nil) {
		t.Fatalf("%T: got the error %v, want %v", want, err, wantErr)
	}
	if err == nil && !reflect.DeepEqual(want, got) {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

func TestOnlyTheObjectsOwnManagedFieldsAreSkipped(t *testing.T) {
	for text, want := range map[string]string{
		`{"metadata":{"managedFields":[{}],"name":"a"}}`:               `{"metadata":{"name":"a"}}`,
		`{"metadata":{"name":"a","managedFields":[{}],"uid":"u"}}`:     `{"metadata":{"name":"a","uid":"u"}}`,
		`{"metadata":{"labels":{"managedFields":"a"}}}`:                `{"metadata":{"labels":{"managedFields":"a"}}}`,
		`{"managedFields":1,"spec":{"metadata":{"managedFields":[]}}}`: `{"managedFields":1,"spec":{"metadata":{"managedFields":[]}}}`,
	} {
		s := newStream(strings.NewReader(text), false)
		if err := s.readObject(); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, string(s.text)); diff != "" {
			t.Error(diff)
		}
	}
}
