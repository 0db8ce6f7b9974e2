package kcpapi

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// SplitServerURL splits a kubeconfig's server URL into the base URL of kcp and the workspace after
// /clusters/. The workspace is empty if the URL names none.
func SplitServerURL(serverURL string) (baseURL string, workspace logicalcluster.Path, err error) {
	if !strings.Contains(serverURL, "://") {
		serverURL = "https://" + serverURL
	}
	parsed, err := url.Parse(serverURL)
	if err != nil || parsed.Host == "" {
		// The error of url.Parse is left out, because it quotes the URL, which can hold a password.
		return "", workspace, errors.New("the server address is not a URL; use the form https://HOST/clusters/WORKSPACE")
	}

	prefix, name, _ := strings.Cut(strings.TrimRight(parsed.Path, "/"), "/clusters/")
	if strings.Contains(prefix+"/", "/services/") {
		return "", workspace, fmt.Errorf(
			"%s is a virtual workspace; point at the provider workspace instead, as in %s://%s/clusters/root:provider",
			parsed.Redacted(), parsed.Scheme, parsed.Host)
	}
	parsed.Path = prefix
	parsed.RawPath = ""
	return parsed.String(), logicalcluster.NewPath(name), nil
}

// WorkspaceConfig returns a copy of cfg that points at the given workspace, and that workspace's path.
// If workspace is empty, the workspace in cfg's server URL is used.
func WorkspaceConfig(cfg *rest.Config, workspace string) (*rest.Config, logicalcluster.Path, error) {
	baseURL, target, err := SplitServerURL(cfg.Host)
	if err != nil {
		return nil, target, err
	}
	if workspace != "" {
		target = logicalcluster.NewPath(workspace)
	}
	if target.Empty() {
		return nil, target, fmt.Errorf(
			"%s names no workspace; give one, such as root:provider, or end the server address in /clusters/WORKSPACE",
			RedactURL(baseURL))
	}
	if err := ValidatePath(target); err != nil {
		return nil, target, err
	}

	cfg = rest.CopyConfig(cfg)
	cfg.Host = baseURL + target.RequestPath()
	return cfg, target, nil
}

// ResourcePath returns the URL path of a resource's collection in a logical cluster. The cluster can be
// logicalcluster.Wildcard, and an empty namespace means all namespaces.
func ResourcePath(cluster logicalcluster.Path, resource schema.GroupVersionResource, namespace string) string {
	apiPrefix := "apis"
	if resource.Group == "" {
		apiPrefix = "api"
	}
	base := path.Join(cluster.RequestPath(), apiPrefix, resource.Group, resource.Version)
	if namespace != "" {
		base = path.Join(base, "namespaces", namespace)
	}
	return path.Join(base, resource.Resource)
}

// RedactURL removes the password from a URL that is about to be logged or printed.
func RedactURL(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return address
	}
	return parsed.Redacted()
}

// HostOf returns the "host:port" of a URL, with port 443 if the URL has none. It returns "" for
// text that is not a URL.
func HostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return ""
	}
	if parsed.Port() == "" {
		return parsed.Host + ":443"
	}
	return parsed.Host
}
