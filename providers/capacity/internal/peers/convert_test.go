package peers

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"

	gatewayv1 "github.com/bindery-kcp/bindery/api/capacity/gateway/v1"
)

const (
	validPrice = `"price":{"amount":"1.20","currency":"EUR","period":"3600s"}`
	validTerms = validPrice + `,"expiresAt":"2030-01-01T00:00:00Z"`
	heldJSON   = `{"phase":"PHASE_HELD",` + validTerms + `}`
)

func purchasedJSON(instances string) string {
	contract := `"contract":{"startsAt":"2029-01-01T00:00:00Z","instances":[` + instances + `]}`
	return `{"phase":"PHASE_PURCHASED",` + validTerms + `,` + contract + `}`
}

func parseReservation(t *testing.T, text string) *gatewayv1.Reservation {
	t.Helper()
	r := &gatewayv1.Reservation{}
	must(t, protojson.Unmarshal([]byte(text), r))
	return r
}

func TestOfferingsMustFitTheSchema(t *testing.T) {
	cases := map[string]struct {
		json      string
		wantValid bool
	}{
		"a valid one":                 {json: `{"name":"a",` + validPrice + `,"resources":{"cpu":"8"}}`, wantValid: true},
		"a quantity with an exponent": {json: `{"name":"a",` + validPrice + `,"resources":{"cpu":"1e999999999"}}`},
		"an invalid label":            {json: `{"name":"a",` + validPrice + `,"labels":{"a b":"c"}}`},
		"a negative count":            {json: `{"name":"a",` + validPrice + `,"free":-1}`},
		"no price":                    {json: `{"name":"a"}`},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			offering := &gatewayv1.Offering{}
			must(t, protojson.Unmarshal([]byte(tc.json), offering))
			_, err := listingsFromProto("south", []*gatewayv1.Offering{offering})
			checkEqual(t, "valid", tc.wantValid, err == nil)
		})
	}
}

func TestReservationsMustFitTheSchemaAndTheRequest(t *testing.T) {
	cases := map[string]struct {
		json      string
		wantValid bool
	}{
		"the instance that was asked for": {json: purchasedJSON(`{"id":"a"}`), wantValid: true},
		"too few instances":               {json: purchasedJSON(``)},
		"too many instances":              {json: purchasedJSON(`{"id":"a"},{"id":"b"}`)},
		"an invalid ID":                   {json: purchasedJSON(`{"id":"a\n"}`)},
		"a hold without a price":          {json: `{"phase":"PHASE_HELD"}`},
		"an unknown phase":                {json: `{"phase":77}`},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			_, err := statusFromProto(parseReservation(t, tc.json), 1)
			checkEqual(t, "valid", tc.wantValid, err == nil)
		})
	}
}

func TestReasonsAreSafeToShow(t *testing.T) {
	cases := map[string]struct{ reason, message, want string }{
		"a valid reason is kept":      {"ExceedsStock", "Too many.", "ExceedsStock: Too many."},
		"other text is made harmless": {"no reason!", "a\x1b[2Jb", "PeerAnswered: a [2Jb"},
		"other tenants' counts are hidden": {
			"LimitExceeded",
			"42",
			"LimitExceeded: The peer's limit for this provider is reached.",
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			reason, message := reasonFromProto(&gatewayv1.Reservation{Reason: tc.reason, Message: tc.message})
			checkEqual(t, "reason and message", tc.want, reason+": "+message)
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkEqual(t *testing.T, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
