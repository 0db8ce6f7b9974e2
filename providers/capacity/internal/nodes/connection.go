package nodes

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A tenant may run its cluster, so what that can make Bindery wait for or hold in memory is bounded.
const (
	maxAnswer  = 32 << 20
	pageLength = 250
	maxListed  = 10_000
)

// A connection is to one tenant's cluster.
type connection struct {
	client.WithWatch
	http *http.Client
	// source changes with the Secret.
	source string
}

func connect(secret *corev1.Secret) (*connection, error) {
	cfg, err := restConfig(secret.Data["kubeconfig"])
	if err != nil {
		return nil, fmt.Errorf("the Secret %s: %w", secret.Name, err)
	}
	cfg.QPS, cfg.DisableCompression, cfg.WarningHandler = -1, true, rest.NoWarnings{}
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return bounded{next} })
	c := &connection{source: string(secret.UID) + secret.ResourceVersion}
	if c.http, err = rest.HTTPClientFor(cfg); err != nil {
		return nil, fmt.Errorf("the Secret %s: %w", secret.Name, err)
	}
	// A redirect would take the credentials wherever the cluster likes.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{corev1.SchemeGroupVersion})
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Node"), meta.RESTScopeRoot)
	c.WithWatch, err = client.NewWithWatch(cfg, client.Options{HTTPClient: c.http, Mapper: mapper})
	return c, err
}

// restConfig never passes on the parser's words, which can quote a token.
func restConfig(kubeconfig []byte) (*rest.Config, error) {
	file, err := clientcmd.Load(kubeconfig)
	if err != nil || file.Contexts[file.CurrentContext] == nil {
		return nil, errors.New(`its key "kubeconfig" is not a kubeconfig with a current context`)
	}
	current := file.Contexts[file.CurrentContext]
	user, server := file.AuthInfos[current.AuthInfo], file.Clusters[current.Cluster]
	if user == nil || server == nil {
		return nil, errors.New("the current context of its kubeconfig lacks a user or a cluster")
	}
	if user.Exec != nil || user.AuthProvider != nil || user.TokenFile+user.ClientKey+user.ClientCertificate+server.CertificateAuthority != "" {
		return nil, errors.New(`its kubeconfig names a file or a program; give it a token or a certificate of its own, as "kubectl config view --flatten --minify" does`)
	}
	cfg, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, errors.New("its kubeconfig is not valid; try it with kubectl")
	}
	return cfg, nil
}

type bounded struct{ http.RoundTripper }

func (b bounded) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := b.RoundTripper.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxAnswer)
	}
	return resp, err
}

// list returns those of the cluster's Nodes that have one of the names, and the version from which to watch.
func (c *connection) list(ctx context.Context, names sets.Set[string]) (nodes map[string]*corev1.Node, version string, _ error) {
	nodes = map[string]*corev1.Node{}
	for next, pages := "", 0; pages < maxListed/pageLength; pages++ {
		var page corev1.NodeList
		if err := c.List(ctx, &page, client.Limit(pageLength), client.Continue(next)); err != nil {
			return nil, "", fmt.Errorf("listing the Nodes: %w", err)
		}
		for _, node := range page.Items {
			if names.Has(node.Name) {
				node.Status, node.ManagedFields = corev1.NodeStatus{}, nil
				nodes[node.Name] = &node
			}
		}
		if next = page.Continue; next == "" {
			return nodes, page.ResourceVersion, nil
		}
	}
	return nil, "", fmt.Errorf("the cluster has more than the limit of %d Nodes", maxListed)
}

// watch returns when one of the named Nodes differs from the list in more than its status, or the watch ends.
func (c *connection) watch(ctx context.Context, names sets.Set[string], listed map[string]*corev1.Node, version string) error {
	events, err := c.Watch(ctx, &corev1.NodeList{}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: version}})
	if err != nil {
		return fmt.Errorf("watching the Nodes: %w", err)
	}
	defer events.Stop()
	same := equality.Semantic.DeepEqual
	for event := range events.ResultChan() {
		node, ok := event.Object.(*corev1.Node)
		if !ok {
			break
		}
		if was := listed[node.Name]; names.Has(node.Name) && (event.Type != watch.Modified || was == nil || !same(was.Spec, node.Spec) || !same(was.Labels, node.Labels)) {
			break
		}
	}
	return nil
}
