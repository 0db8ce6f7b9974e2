package nodes

import (
	"fmt"
	"strings"
	"testing"
)

func TestAKubeconfigMayNameNoFileAndNoProgram(t *testing.T) {
	for user, want := range map[string]string{
		"token: s3cret":              "<nil>",
		"tokenFile: /some/file":      "names a file or a program",
		"exec: {command: something}": "names a file or a program",
		"token: [s3cret]":            "is not a kubeconfig",
	} {
		_, err := restConfig(fmt.Appendf(nil, `
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: u, user: {%s}}]`, user))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "s3cret") {
			t.Errorf("%s gives %s, want %s", user, got, want)
		}
	}
}
