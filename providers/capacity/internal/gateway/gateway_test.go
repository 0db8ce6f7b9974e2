package gateway

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	gatewayv1 "github.com/bindery-kcp/bindery/api/capacity/gateway/v1"
	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger/ledgertest"
)

func newPeer(name, token string) *v1alpha1.Peer {
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(token)))
	return &v1alpha1.Peer{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.PeerSpec{Buyer: &v1alpha1.PeerBuyer{TokenHashes: []string{hash}}},
	}
}

// ofNorth returns a transaction of the peer north for one instance, in the phase Held or Purchased.
func ofNorth(id string, phase v1alpha1.Phase) *v1alpha1.Transaction {
	t := ledgertest.Transaction(id, 1)
	t.Spec.Buyer = v1alpha1.Buyer{Peer: "north", Customer: "acme"}
	t.Name = ledger.TransactionName(t.Spec.Buyer, id)
	ledgertest.Commit(t, phase)
	return t
}

// newGateway returns a gateway that has no allocator. The tokens of the peers north and south are their names.
func newGateway(objects ...client.Object) (http.Handler, *ledger.Ledger) {
	l, _ := ledgertest.New(append(objects, newPeer("north", "north"), newPeer("south", "south"))...)
	return (&Server{Ledger: l, Rate: 5}).handler(logr.Discard()), l
}

func call(t *testing.T, gateway http.Handler, token, method, body string) *httptest.ResponseRecorder {
	t.Helper()
	path := "/bindery.capacity.gateway.v1.GatewayService/" + method
	req := httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, strings.NewReader(body))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Authorization", "Bearer "+token)
	resp := httptest.NewRecorder()
	gateway.ServeHTTP(resp, req)
	return resp
}

func TestCalls(t *testing.T) {
	cases := map[string]struct{ token, method, body, want string }{
		"no token":             {"", "ListOfferings", "{}", "unauthenticated"},
		"an unknown token":     {"west", "ListOfferings", "{}", "unauthenticated"},
		"a token of two Peers": {"shared", "ListOfferings", "{}", "unauthenticated"},
		"the offerings":        {"north", "ListOfferings", "{}", `"small"`},

		"an invalid ID":       {"north", "Reserve", `{"id":"a b","offering":"small","count":1}`, "invalid_argument"},
		"an invalid offering": {"north", "Reserve", `{"id":"a","offering":"Small!","count":1}`, "invalid_argument"},
		"too many instances":  {"north", "Reserve", `{"id":"a","offering":"small","count":1001}`, "invalid_argument"},
		"too large a request": {"north", "Reserve", `{"id":"` + strings.Repeat("a", 20<<10) + `"}`, "resource_exhausted"},
		"no decision in time": {"north", "Reserve", `{"id":"a","offering":"small","count":1}`, "PHASE_PENDING"},
		"a repeated request": {
			"north",
			"Reserve",
			`{"id":"held","offering":"small","count":1,"customer":"acme"}`,
			"PHASE_HELD",
		},
		"a reused ID": {
			"north",
			"Reserve",
			`{"id":"held","offering":"small","count":2,"customer":"acme"}`,
			"already_exists",
		},

		"its own reservation":          {"north", "GetReservation", `{"id":"bought"}`, "PHASE_PURCHASED"},
		"another peer's reservation":   {"south", "GetReservation", `{"id":"bought"}`, "not_found"},
		"its own contracts":            {"north", "ListContracts", `{"customer":"acme"}`, `"bought"`},
		"another customer's contracts": {"north", "ListContracts", `{"customer":"other"}`, "{}"},
		"another peer's contracts":     {"south", "ListContracts", "{}", "{}"},

		"a repeated purchase":        {"north", "Purchase", `{"id":"bought"}`, `"contract"`},
		"an unconfirmed purchase":    {"north", "Purchase", `{"id":"held"}`, "not yet confirmed"},
		"a purchase after a release": {"north", "Purchase", `{"id":"released"}`, "failed_precondition"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				released := ofNorth("released", v1alpha1.PhaseHeld)
				released.Spec.Released = true
				gateway, _ := newGateway(ledgertest.Offering(), newPeer("one", "shared"), newPeer("two", "shared"),
					ofNorth("held", v1alpha1.PhaseHeld), ofNorth("bought", v1alpha1.PhasePurchased), released)

				got := call(t, gateway, tc.token, tc.method, tc.body).Body.String()
				if !strings.Contains(got, tc.want) {
					t.Errorf("got %s, want %s", got, tc.want)
				}
			})
		})
	}
}

func TestNothingIsAnsweredBeforeTheLedgerIsLoaded(t *testing.T) {
	gateway := (&Server{Ledger: ledger.New(nil, nil), Rate: 5}).handler(logr.Discard())
	checkEqual(t, "status", http.StatusServiceUnavailable, call(t, gateway, "north", "ListOfferings", "{}").Code)
}

func TestEachPeerHasItsOwnRateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gateway, _ := newGateway()
		allowed := func(peer string) int {
			count := 0
			for call(t, gateway, peer, "ListOfferings", "{}").Code == http.StatusOK {
				count++
			}
			return count
		}
		checkEqual(t, "north's burst", 10, allowed("north"))
		checkEqual(t, "south's burst", 10, allowed("south"))
		time.Sleep(time.Second)
		checkEqual(t, "north's calls a second later", 5, allowed("north"))
	})
}

func TestAReserveAfterItsReleaseGetsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gateway, l := newGateway()
		checkEqual(t, "Release", http.StatusOK, call(t, gateway, "north", "Release", `{"id":"a"}`).Code)
		reserved := call(t, gateway, "north", "Reserve", `{"id":"a","offering":"small","count":1}`)
		checkEqual(t, "Reserve", http.StatusOK, reserved.Code)
		checkEqual(t, "waiting transactions", 0, l.Transactions.Count(ledger.WaitingByOffering.Key("small")))
	})
}

func TestListContractsPages(t *testing.T) {
	var objects []client.Object
	var want []string
	for i := range maxPageLength + 1 {
		want = append(want, fmt.Sprintf("order-%03d", i))
		objects = append(objects, ofNorth(want[i], v1alpha1.PhasePurchased))
	}
	gateway, _ := newGateway(objects...)

	var got []string
	page := &gatewayv1.ListContractsResponse{}
	for _, wantLength := range []int{maxPageLength, 1} {
		resp := call(t, gateway, "north", "ListContracts", `{"pageToken":"`+page.GetNextPageToken()+`"}`)
		must(t, protojson.Unmarshal(resp.Body.Bytes(), page))
		checkEqual(t, "page length", wantLength, len(page.GetContracts()))
		for _, contract := range page.GetContracts() {
			got = append(got, contract.GetId())
		}
	}
	checkEqual(t, "contracts", want, got)
	checkEqual(t, "last token", "", page.GetNextPageToken())
}

func TestIsDecided(t *testing.T) {
	type spec = v1alpha1.TransactionSpec
	cases := map[string]struct {
		submitted, current spec
		phase              v1alpha1.Phase
		want               bool
	}{
		"the allocator has not seen it":   {},
		"waiting for stock is a decision": {phase: v1alpha1.PhasePending, want: true},
		"a predecessor's phase is not":    {current: spec{Nonce: "earlier"}, phase: v1alpha1.PhaseFailed},
		"the view lacks the purchase":     {submitted: spec{Purchase: true}, phase: v1alpha1.PhaseHeld},
		"the purchase is not confirmed": {
			submitted: spec{Purchase: true},
			current:   spec{Purchase: true},
			phase:     v1alpha1.PhaseHeld,
		},
		"a release waits for the end": {submitted: spec{Released: true}, phase: v1alpha1.PhaseHeld},
		"the end answers everything":  {submitted: spec{Released: true}, phase: v1alpha1.PhaseExpired, want: true},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			current := &v1alpha1.Transaction{Spec: tc.current, Status: v1alpha1.TransactionStatus{Phase: tc.phase}}
			checkEqual(t, "decided", tc.want, isDecided(&v1alpha1.Transaction{Spec: tc.submitted}, current))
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

func TestAnUnknownKeyInJSONIsRefused(t *testing.T) {
	gateway, l := newGateway()
	answer := call(t, gateway, "north", "Reserve", `{"id": "a", "offering": "small", "count": 1, "costumer": "acme"}`)
	checkEqual(t, "status", http.StatusBadRequest, answer.Code)
	checkEqual(t, "names the key", true, strings.Contains(answer.Body.String(), "costumer"))
	checkEqual(t, "transactions", 0, len(l.Transactions.All()))
}
