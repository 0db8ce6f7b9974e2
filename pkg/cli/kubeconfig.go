package cli

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func (a *app) kubeconfigCommand() *cobra.Command {
	f := &targetFlags{}
	cmd := &cobra.Command{
		Use:   "kubeconfig --export NAME --tenant PATH",
		Short: "Print a kubeconfig that shows one tenant as the provider sees it",
		Long: "Print a kubeconfig that shows one tenant as the provider sees it: the export's kinds, and what it claims.\n\n" +
			"The kubeconfig has your own credentials, which work for every tenant. Do not give it to anybody.",
		Example: a.examples("kubeconfig --export widgets --tenant root:acme > acme.kubeconfig"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.printKubeconfig(cmd.Context(), f) },
	}
	f.addFlags(cmd.Flags())
	cobra.CheckErr(cmd.MarkFlagRequired("export"))
	cobra.CheckErr(cmd.MarkFlagRequired("tenant"))
	a.validators[cmd] = func() error { return f.validate(cmd.Flags()) }
	return cmd
}

func (a *app) printKubeconfig(ctx context.Context, f *targetFlags) error {
	workspace, err := f.connection.openSurvey(ctx)
	if err != nil {
		return err
	}
	targets, err := f.find(ctx, workspace, exportNames(a.providers))
	if err != nil {
		return err
	}
	own, err := f.connection.loadKubeconfig()
	if err != nil {
		return err
	}

	tenant := targets[0].tenant
	cfg := f.connection.endpoints.ConfigFor(own, tenant.Endpoint.URL+tenant.Cluster.Path().RequestPath())
	text, err := clientcmd.Write(kubeconfigOf(f.export+"/"+tenant.Cluster.String(), cfg))
	if err != nil {
		return err
	}
	_, err = a.stdout.Write(text)
	return err
}

// kubeconfigOf returns a kubeconfig with one context. Credentials that are in a file or come from a plugin stay there.
func kubeconfigOf(name string, cfg *rest.Config) clientcmdapi.Config {
	cluster := &clientcmdapi.Cluster{
		Server:                   cfg.Host,
		TLSServerName:            cfg.ServerName,
		InsecureSkipTLSVerify:    cfg.Insecure,
		CertificateAuthority:     cfg.CAFile,
		CertificateAuthorityData: cfg.CAData,
		ProxyURL:                 proxyURLOf(cfg),
	}
	user := &clientcmdapi.AuthInfo{
		ClientCertificate:     cfg.CertFile,
		ClientCertificateData: cfg.CertData,
		ClientKey:             cfg.KeyFile,
		ClientKeyData:         cfg.KeyData,
		TokenFile:             cfg.BearerTokenFile,
		Username:              cfg.Username,
		Password:              cfg.Password,
		Impersonate:           cfg.Impersonate.UserName,
		ImpersonateUID:        cfg.Impersonate.UID,
		ImpersonateGroups:     cfg.Impersonate.Groups,
		ImpersonateUserExtra:  cfg.Impersonate.Extra,
		Exec:                  cfg.ExecProvider,
		AuthProvider:          cfg.AuthProvider,
	}
	if cfg.BearerTokenFile == "" {
		user.Token = cfg.BearerToken
	}
	return clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: user},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}
}

// proxyURLOf returns the proxy-url of the kubeconfig that cfg was loaded from, or "".
func proxyURLOf(cfg *rest.Config) string {
	if cfg.Proxy == nil {
		return ""
	}
	proxy, err := cfg.Proxy(&http.Request{}) // A kubeconfig has one proxy for all requests.
	if proxy == nil || err != nil {
		return ""
	}
	return proxy.String()
}
