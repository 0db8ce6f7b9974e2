package peers

import (
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	gatewayv1 "github.com/bindery-kcp/bindery/api/capacity/gateway/v1"
)

func TestAPeersAnswerMustFitTheSchemas(t *testing.T) {
	const price = `"price":{"amount":"1.20","currency":"EUR","period":"3600s"}`
	const contract = `"phase":"PHASE_PURCHASED",` + price + `,"expiresAt":"2030-01-01T00:00:00Z","contract":{"startsAt":"2029-01-01T00:00:00Z","instances":`
	for text, valid := range map[string]bool{
		`{"name":"a",` + price + `,"resources":{"cpu":"8"}}`:           true,
		`{"name":"a",` + price + `,"resources":{"cpu":"1e999999999"}}`: false,
		`{"name":"a",` + price + `,"labels":{"a b":"c"}}`:              false,
		`{"name":"a",` + price + `,"free":-1}`:                         false,
		`{"name":"a"}`:                                                 false,
	} {
		var o gatewayv1.Offering
		errParse := protojson.Unmarshal([]byte(text), &o)
		if _, err := listingsFromProto("peer", []*gatewayv1.Offering{&o}); errParse != nil || (err == nil) != valid {
			t.Errorf("%s gives %v, %v", text, errParse, err)
		}
	}
	for text, valid := range map[string]bool{
		`{` + contract + `[{"id":"a"}]}}`:            true,
		`{` + contract + `[]}}`:                      false,
		`{` + contract + `[{"id":"a"},{"id":"b"}]}}`: false,
		`{` + contract + `[{"id":"a\n"}]}}`:          false,
		`{"phase":"PHASE_HELD"}`:                     false,
		`{"phase":77}`:                               false,
	} {
		var r gatewayv1.Reservation
		errParse := protojson.Unmarshal([]byte(text), &r)
		if _, err := statusFromProto(&r, 1); errParse != nil || (err == nil) != valid {
			t.Errorf("%s gives %v, %v", text, errParse, err)
		}
	}
}
