package kcpclient

import (
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

func TestTheConfigForAnEndpoint(t *testing.T) {
	main := &rest.Config{Host: "https://front.invalid/clusters/root", BearerToken: "main"}
	main.ServerName = "front-name"
	own := &rest.Config{Host: "https://ignored.invalid", BearerToken: "own"}
	const path = "/services/apiexport/abc/widgets"

	for reason, c := range map[string]struct {
		access EndpointAccess
		host   string
		// want is the host, the token and the server name.
		want string
	}{
		"on the main server":       {host: "front.invalid:443", want: "front.invalid:443 main front-name"},
		"on another server":        {host: "shard.invalid", want: "shard.invalid main "},
		"with a config of its own": {access: EndpointAccess{Config: own}, host: "front.invalid", want: "front.invalid own "},
		"at another address": {
			access: EndpointAccess{Hosts: map[string]string{"shard.invalid:443": "near.invalid:6443"}},
			host:   "shard.invalid",
			want:   "near.invalid:6443 main ",
		},
	} {
		cfg := c.access.ConfigFor(main, "https://"+c.host+path)
		host := strings.TrimSuffix(strings.TrimPrefix(cfg.Host, "https://"), path)
		if got := host + " " + cfg.BearerToken + " " + cfg.ServerName; got != c.want {
			t.Errorf("%s: got %q, want %q", reason, got, c.want)
		}
	}
}

func TestAHostToRewriteIsNoURL(t *testing.T) {
	for to, wantValid := range map[string]bool{"a.invalid": true, "[::1]:6443": true, "": false, "https://a.invalid": false, "a/b": false} {
		if err := (EndpointAccess{Hosts: map[string]string{"shard.invalid": to}}).Validate(); (err == nil) != wantValid {
			t.Errorf("%q: got %v", to, err)
		}
	}
}
