package services

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	gatewayv1 "github.com/bindery-kcp/bindery/api/capacity/gateway/v1"
	capacityv1alpha1 "github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// A gateway is the address and certificate of a seller's.
type gateway struct {
	*seller
	address, certificates string
}

func newGateway(t *testing.T, instances int) *gateway { return gatewayOf(newSeller(t, instances)) }

func gatewayOf(s *seller) *gateway {
	g := &gateway{seller: s, address: program.FreeAddress(s.t), certificates: s.t.TempDir()}
	must(s.t, launcher.WriteCertificate(g.certificates))
	return g
}

func (g *gateway) open(args ...string) (stop func()) {
	return g.serve(append(args, "--capacity-gateway-bind-address", g.address, "--capacity-gateway-cert-dir", g.certificates)...)
}

// admit makes a Peer whose token is its name followed by -token.
func (g *gateway) admit(peer string) object {
	return g.apply(fmt.Sprintf("---\n{apiVersion: %s, kind: Peer, metadata: {name: %s}, spec: {buyer: {tokenHashes: ['%x']}}}", capacityAPI, peer, sha256.Sum256([]byte(peer+"-token"))))
}

func (g *gateway) tls() *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(file(g.t, filepath.Join(g.certificates, "ca.crt"))))
	return &tls.Config{RootCAs: roots}
}

const gatewayService = "/bindery.capacity.gateway.v1.GatewayService/"

// post calls with HTTP/1.1 and JSON, and returns the status and the body without spaces.
func (g *gateway) post(peer, method, body string) string {
	req, err := http.NewRequestWithContext(context.Background(), http.MethodPost, "https://"+g.address+gatewayService+method, strings.NewReader(body))
	must(g.t, err)
	req.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + peer + "-token"}}
	resp, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: g.tls(), DisableKeepAlives: true}}).Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	must(g.t, err)
	return fmt.Sprint(resp.StatusCode, " ", strings.ReplaceAll(string(text), " ", ""))
}

func (g *gateway) awaitAnswer(peer, method, body string, parts ...string) {
	g.t.Helper()
	kcptest.Eventually(g.t, func() error { return program.Contains(g.post(peer, method, body), parts...) })
}

func TestGatewaySpeaksGRPCAndJSON(t *testing.T) {
	t.Parallel()
	g := newGateway(t, 3)
	g.audit()
	north, _ := g.admit("north"), g.admit("south")
	g.open()
	g.awaitAnswer("north", "ListOfferings", "{}", "200 ", `"free":3`, `"memory":"32Gi"`, `"amount":"1.20"`)

	conn, err := grpc.NewClient(g.address, grpc.WithTransportCredentials(credentials.NewTLS(g.tls())))
	must(t, err)
	defer conn.Close()
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer north-token")
	var held gatewayv1.ReserveResponse
	kcptest.Eventually(t, func() error {
		err := conn.Invoke(ctx, gatewayService+"Reserve", &gatewayv1.ReserveRequest{Id: "Order/1", Offering: "small", Count: 2, Customer: "acme"}, &held)
		return errors.Join(err, program.Contains(held.GetReservation().GetPhase().String(), "HELD"))
	})
	var first, second gatewayv1.PurchaseResponse
	for _, answer := range []*gatewayv1.PurchaseResponse{&first, &second} {
		kcptest.Eventually(t, func() error {
			return conn.Invoke(ctx, gatewayService+"Purchase", &gatewayv1.PurchaseRequest{Id: "Order/1"}, answer)
		})
	}
	if len(first.GetContract().GetInstances()) != 2 || !proto.Equal(&first, &second) {
		t.Errorf("the purchase gave %v, and then %v", &first, &second)
	}
	if err := conn.Invoke(t.Context(), gatewayService+"ListOfferings", &gatewayv1.ListOfferingsRequest{}, &gatewayv1.ListOfferingsResponse{}); status.Code(err) != codes.Unauthenticated {
		t.Errorf("a call without a token gives %v", err)
	}

	g.awaitAnswer("south", "Reserve", `{"id":"waits","offering":"small","count":2}`, "PHASE_PENDING", "WaitingForStock")
	g.awaitAnswer("south", "Reserve", `{"id":"huge","offering":"small","count":4}`, "PHASE_FAILED", "ExceedsStock")
	for _, c := range []struct{ why, peer, method, body, want string }{
		{"a peer sees its contracts", "north", "ListContracts", `{"customer":"acme"}`, `200 {"contracts":[{"id":"Order/1"`},
		{"by customer", "north", "ListContracts", `{"customer":"other"}`, "200 {}"},
		{"and no other's", "south", "ListContracts", "{}", "200 {}"},
		{"nor another's reservation", "south", "GetReservation", `{"id":"Order/1"}`, "404 "},
		{"it cannot release another's", "south", "Release", `{"id":"Order/1"}`, "200 {}"},
		{"which is still there", "north", "GetReservation", `{"id":"Order/1"}`, "PHASE_PURCHASED"},
		{"an ID has one meaning", "north", "Reserve", `{"id":"Order/1","offering":"small","count":1}`, "already_exists"},
		{"only a hold can be purchased", "south", "Purchase", `{"id":"waits"}`, "failed_precondition"},
		{"an unknown token", "west", "ListOfferings", "{}", "401 "},
		{"a bad ID", "north", "Reserve", `{"id":"a b","offering":"small","count":1}`, "invalid_argument"},
		{"a bad count", "north", "Reserve", `{"id":"a","offering":"small","count":-1}`, "invalid_argument"},
		{"too large", "north", "Reserve", `{"id":"` + strings.Repeat("a", 20<<10) + `"}`, "resource_exhausted"},
	} {
		if got := g.post(c.peer, c.method, c.body); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.why, got, c.want)
		}
	}
	g.awaitAnswer("south", "Reserve", `{"id":"Order/1","offering":"small","count":1}`, "PHASE_EXPIRED", "Released")
	g.awaitAnswer("north", "Release", `{"id":"Order/1"}`, "200 ")
	g.awaitAnswer("north", "Purchase", `{"id":"Order/1"}`, "failed_precondition")
	g.awaitAnswer("south", "GetReservation", `{"id":"waits"}`, "PHASE_HELD")
	north.remove()
	g.awaitAnswer("north", "ListOfferings", "{}", "401 ")
}

func TestGatewayWaitsForTheLedgerLimitsTheRateAndFinishesItsCalls(t *testing.T) {
	t.Parallel()
	g := newGateway(t, 1)
	g.admit("north")
	g.admit("south")
	proxy := kcptest.NewProxy(t)
	g.credentials = proxy.Config(g.credentials)
	proxy.Refuse()
	stop := g.open("--capacity-gateway-rate=1")
	g.awaitAnswer("north", "ListOfferings", "{}", "503 ", "unavailable")
	proxy.Heal()
	g.awaitAnswer("north", "ListOfferings", "{}", "429 ")
	g.awaitFree(1)

	proxy.Delay(300 * time.Millisecond)
	answer := make(chan string)
	go func() { answer <- g.post("south", "Reserve", `{"id":"last","offering":"small","count":1}`) }()
	kcptest.Eventually(t, func() error {
		var all capacityv1alpha1.TransactionList
		return errors.Join(g.client.List(t.Context(), &all), program.Contains(strconv.Itoa(len(all.Items)), "1"))
	})
	stop()
	must(t, program.Contains(<-answer, "200 ", `"id":"last"`))
}

func TestOneInstallationBuysFromAnother(t *testing.T) {
	here := selling(t, 1)
	there := newGateway(t, 3)
	there.admit("here")
	stop := there.open()
	here.secret("there", map[string]string{"token": "here-token\n", "ca.crt": file(t, filepath.Join(there.certificates, "ca.crt"))})
	peer := func(name, address string) object {
		return here.apply(fmt.Sprintf("---\n{apiVersion: %s, kind: Peer, metadata: {name: %s}, spec: {seller: {url: 'https://%s', secretName: there, perTenant: {instances: 2}}}}", capacityAPI, name, address))
	}
	peer("there", there.address).says("Reconciled", "")
	peer("down", program.FreeAddress(t)).says("PeerFailed", "refused")

	tenant := here.buyer()
	tenant.apply("---\n{apiVersion: "+capacityAPI+", kind: Discovery, metadata: {name: all}}").
		await("{range .status.offerings[*]}{.peer}/{.name} {.free};{end} {.status.failedPeers[*]}", "/small 1;there/small 3; down").says("Reconciled", "")
	tenant.reserve("stuck", "peer: down").says("PeerUnavailable", `"down"`)
	far := tenant.reserve("far", "peer: there, count: 2").phase("Held")
	tenant.reserve("more", "peer: there").says("LimitExceeded", "is 2")

	// The seller's limit is for all tenants here, so its words would tell one of another.
	there.object(capacityAPI, "Peer", "here").merge("spec: {buyer: {perOffering: {instances: 2}}}")
	here.buyer().reserve("other", "peer: there").says("LimitExceeded", "limit for this provider is reached")

	// A purchase outlasts an outage of the seller.
	stop()
	far.merge("spec: {purchase: true}")
	there.open()
	contract := far.phase("Purchased").contract().await("{.spec.peer} "+instanceIDs, `there m-\d m-\d`)
	there.awaitFree(1)
	here.awaitFree(1)
	there.stock("id: m-1, draining: true", "id: m-2, draining: true", "id: m-3, draining: true")
	contract.await("{.status.draining[*]}", contract.get(instanceIDs))
	there.stock(machines(3)...)
	sale := here.object(capacityAPI, "Transaction", contract.get("{.spec.transaction}"))
	peer("there", there.address).remove()
	far.remove()
	sale.await("{.spec.released} {.status.reason}", "true PeerMissing")
	peer("there", there.address)
	there.awaitFree(3)
	if strings.Contains(here.logs.String()+there.logs.String(), "here-token") {
		t.Error("the token is in a log")
	}
}
