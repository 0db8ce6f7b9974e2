package launcher

import (
	"errors"
	"net/http"
	"net/url"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// WriteKubeconfig writes a kubeconfig with a context for each of the named configs. It supports tokens,
// embedded certificates and proxies.
func WriteKubeconfig(path, currentContext string, contexts map[string]*rest.Config) error {
	if contexts[currentContext] == nil {
		return errors.New("the current context is not among the contexts")
	}

	file := clientcmdapi.NewConfig()
	file.CurrentContext = currentContext
	for name, cfg := range contexts {
		file.Clusters[name] = &clientcmdapi.Cluster{
			Server:                   cfg.Host,
			CertificateAuthorityData: cfg.CAData,
			TLSServerName:            cfg.ServerName,
			ProxyURL:                 proxyURL(cfg),
		}
		file.AuthInfos[name] = &clientcmdapi.AuthInfo{
			Token:                 cfg.BearerToken,
			ClientCertificateData: cfg.CertData,
			ClientKeyData:         cfg.KeyData,
		}
		file.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	}
	return clientcmd.WriteToFile(*file, path)
}

// proxyURL returns the proxy that cfg uses for all requests, or "" if it has none.
func proxyURL(cfg *rest.Config) string {
	if cfg.Proxy == nil {
		return ""
	}
	proxy, _ := cfg.Proxy(&http.Request{URL: &url.URL{}})
	if proxy == nil {
		return ""
	}
	return proxy.String()
}
