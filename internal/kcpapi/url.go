// Package kcpapi holds what Bindery knows about kcp.
package kcpapi

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/client-go/rest"
)

// SplitServerURL parts a server URL into the address of the kcp and the workspace that
// it names, which is empty if it names none.
func SplitServerURL(host string) (server string, path logicalcluster.Path, err error) {
	if !strings.Contains(host, "://") {
		host = "https://" + host
	}
	u, err := url.Parse(host)
	if err != nil || u.Host == "" {
		return "", path, fmt.Errorf("the server address is not a URL; use the form https://HOST/clusters/WORKSPACE")
	}
	prefix, name, _ := strings.Cut(strings.TrimRight(u.Path, "/"), "/clusters/")
	if strings.Contains(prefix+"/", "/services/") {
		return "", path, fmt.Errorf("%s is a virtual workspace; point at the provider workspace instead, as in %s://%s/clusters/root:provider",
			u.Redacted(), u.Scheme, u.Host)
	}
	u.Path, u.RawPath = prefix, ""
	return u.String(), logicalcluster.NewPath(name), nil
}

// WorkspaceConfig returns a copy of cfg that reaches the workspace at path, or the one
// that cfg names already if path is empty.
func WorkspaceConfig(cfg *rest.Config, path string) (*rest.Config, logicalcluster.Path, error) {
	server, target, err := SplitServerURL(cfg.Host)
	if err != nil {
		return nil, target, err
	}
	if path != "" {
		target = logicalcluster.NewPath(path)
	}
	if target.Empty() {
		return nil, target, fmt.Errorf("%s names no workspace; give one, such as root:provider, or end the server address in /clusters/WORKSPACE", RedactURL(server))
	}
	if err := ValidatePath(target); err != nil {
		return nil, target, err
	}
	cfg = rest.CopyConfig(cfg)
	cfg.Host = server + target.RequestPath()
	return cfg, target, nil
}

// ValidatePath refuses a path that does not name exactly one workspace.
func ValidatePath(path logicalcluster.Path) error {
	if !path.IsValid() || path == logicalcluster.Wildcard {
		return fmt.Errorf("%q is not a workspace path; use lower-case names joined by colons, such as root:provider", path)
	}
	return nil
}

// RedactURL removes the password from a URL that is about to be shown.
func RedactURL(address string) string {
	if u, err := url.Parse(address); err == nil {
		return u.Redacted()
	}
	return address
}

// HostOf returns the host and port of a URL, or nothing if it is none.
func HostOf(address string) string {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "":
		return ""
	case u.Port() == "":
		return u.Host + ":443"
	}
	return u.Host
}
