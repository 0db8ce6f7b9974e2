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
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The tenant may control the cluster's API server, so these limits bound the time and memory that its answers can cost.
const (
	maxResponseBytes = 32 << 20
	pageSize         = 250
	maxListedNodes   = 10_000
)

// A connection is a client for the Nodes of one tenant's cluster.
type connection struct {
	client.WithWatch
	// secretVersion identifies the state of the Secret that it was built from.
	secretVersion string
}

func versionOf(secret *corev1.Secret) string {
	return string(secret.UID) + secret.ResourceVersion
}

// connect builds a connection from a Secret with a kubeconfig. It sends no request.
func connect(secret *corev1.Secret) (*connection, error) {
	cfg, err := restConfig(secret.Data["kubeconfig"])
	if err != nil {
		return nil, fmt.Errorf("the Secret %s: %w", secret.Name, err)
	}
	cfg.QPS = -1
	cfg.DisableCompression = true
	cfg.WarningHandler = rest.NoWarnings{}
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return responseLimiter{next: next} })

	httpClient, err := rest.HTTPClientFor(cfg)
	if err != nil {
		return nil, fmt.Errorf("the Secret %s: %w", secret.Name, err)
	}
	// Following a redirect would send the credentials to any address that the cluster chooses.
	httpClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

	// A fixed mapper needs no discovery requests.
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{corev1.SchemeGroupVersion})
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Node"), meta.RESTScopeRoot)
	c, err := client.NewWithWatch(cfg, client.Options{HTTPClient: httpClient, Mapper: mapper})
	if err != nil {
		return nil, err
	}
	return &connection{WithWatch: c, secretVersion: versionOf(secret)}, nil
}

// restConfig parses a self-contained kubeconfig. Its errors never include the parser's, which can quote a token.
func restConfig(kubeconfig []byte) (*rest.Config, error) {
	file, err := clientcmd.Load(kubeconfig)
	if err != nil || file.Contexts[file.CurrentContext] == nil {
		return nil, errors.New(`its key "kubeconfig" is not a kubeconfig with a current context`)
	}

	current := file.Contexts[file.CurrentContext]
	user := file.AuthInfos[current.AuthInfo]
	cluster := file.Clusters[current.Cluster]
	if user == nil || cluster == nil {
		return nil, errors.New("the current context of its kubeconfig lacks a user or a cluster")
	}
	if !isSelfContained(user, cluster) {
		return nil, errors.New("its kubeconfig names a file or a program; " +
			`embed the token or the certificates, as "kubectl config view --flatten --minify" does`)
	}

	cfg, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, errors.New("its kubeconfig is not valid; try it with kubectl")
	}
	return cfg, nil
}

// isSelfContained reports whether using a kubeconfig neither runs a program nor reads a file on this machine.
func isSelfContained(user *clientcmdapi.AuthInfo, cluster *clientcmdapi.Cluster) bool {
	runsProgram := user.Exec != nil || user.AuthProvider != nil
	userReadsFile := user.TokenFile != "" || user.ClientKey != "" || user.ClientCertificate != ""
	return !runsProgram && !userReadsFile && cluster.CertificateAuthority == ""
}

// A responseLimiter cuts off each response body at maxResponseBytes.
type responseLimiter struct {
	next http.RoundTripper
}

func (l responseLimiter) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := l.next.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxResponseBytes)
	}
	return resp, err
}

// A nodeList is the result of a list of Nodes, filtered by name.
type nodeList struct {
	// names are the names that were asked for, and nodes has those of them that exist.
	names           sets.Set[string]
	nodes           map[string]*corev1.Node
	resourceVersion string
}

// listNodes lists all Nodes in pages, and keeps those with the given names, with only the addresses of their status.
func (c *connection) listNodes(ctx context.Context, names sets.Set[string]) (nodeList, error) {
	nodes := map[string]*corev1.Node{}
	continueToken := ""
	for range maxListedNodes / pageSize {
		var page corev1.NodeList
		if err := c.List(ctx, &page, client.Limit(pageSize), client.Continue(continueToken)); err != nil {
			return nodeList{}, fmt.Errorf("listing the Nodes: %w", err)
		}
		for _, node := range page.Items {
			if names.Has(node.Name) {
				node.Status = corev1.NodeStatus{Addresses: node.Status.Addresses}
				node.ManagedFields = nil
				nodes[node.Name] = &node
			}
		}

		continueToken = page.Continue
		if continueToken == "" {
			return nodeList{names: names, nodes: nodes, resourceVersion: page.ResourceVersion}, nil
		}
	}
	return nodeList{}, fmt.Errorf("the cluster has more than the limit of %d Nodes", maxListedNodes)
}

// watchUntilChange watches the Nodes, and returns when an event makes the list out of date, or when the watch ends.
func (c *connection) watchUntilChange(ctx context.Context, list nodeList) error {
	fromList := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.resourceVersion}}
	events, err := c.Watch(ctx, &corev1.NodeList{}, fromList)
	if err != nil {
		return fmt.Errorf("watching the Nodes: %w", err)
	}
	defer events.Stop()

	for event := range events.ResultChan() {
		if list.isOutdatedBy(event) {
			break
		}
	}
	return nil
}

// isOutdatedBy reports whether a watch event calls for a new sync. The kubelet's frequent status updates do not.
func (l nodeList) isOutdatedBy(event watch.Event) bool {
	node, ok := event.Object.(*corev1.Node)
	if !ok {
		return true // The watch reports an error.
	}
	if !l.names.Has(node.Name) {
		return false
	}

	listed := l.nodes[node.Name]
	if event.Type != watch.Modified || listed == nil {
		return true
	}
	return !equality.Semantic.DeepEqual(listed.Spec, node.Spec) || !equality.Semantic.DeepEqual(listed.Labels, node.Labels)
}
