package transport

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"
)

func TestFirstRequestHasTheLatestCredentials(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.Header.Get("Authorization")) }))
	defer server.Close()
	for want, err := range map[string]error{"Bearer new": nil, "Bearer old": errors.New("half written")} {
		c, errNew := NewPool(Credentials{&rest.Config{BearerToken: "old"}, func() (*rest.Config, error) { return &rest.Config{BearerToken: "new"}, err }}, server.URL)
		if errNew != nil {
			t.Fatal(errNew)
		}
		if got, err := c.REST.Get().DoRaw(t.Context()); string(got) != want {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
		c.Close()
	}
}
