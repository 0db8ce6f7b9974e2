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
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprint(w, req.Header.Get("Authorization"))
	}))
	defer echo.Close()
	for want, reloadErr := range map[string]error{"Bearer new": nil, "Bearer old": errors.New("half written")} {
		credentials := Credentials{
			Config: &rest.Config{BearerToken: "old"},
			Reload: func() (*rest.Config, error) { return &rest.Config{BearerToken: "new"}, reloadErr },
		}
		pool, err := NewPool(credentials, echo.URL)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := pool.REST.Get().DoRaw(t.Context()); string(got) != want {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
		pool.Close()
	}
}
