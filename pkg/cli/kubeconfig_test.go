package cli

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func TestAPrintedKubeconfigKeepsTheProxyAndTheImpersonation(t *testing.T) {
	own := clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"a": {Server: "https://127.0.0.1:6443", ProxyURL: "socks5://127.0.0.1:1080"}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"a": {
			Token:                "token",
			Impersonate:          "oncall",
			ImpersonateUID:       "7",
			ImpersonateGroups:    []string{"operators"},
			ImpersonateUserExtra: map[string][]string{"ticket": {"12"}},
		}},
		Contexts:       map[string]*clientcmdapi.Context{"a": {Cluster: "a", AuthInfo: "a"}},
		CurrentContext: "a",
	}
	cfg, err := clientcmd.NewDefaultClientConfig(own, nil).ClientConfig()
	checkError(t, err, "")
	if diff := cmp.Diff(own, kubeconfigOf("a", cfg)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
