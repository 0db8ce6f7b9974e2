package services

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"sync"
	"testing"

	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// The process is killed before each of its writes to the parent and the workspace, and again after it, without the answer.
func TestProvisioningSurvivesAKillAtEachStep(t *testing.T) {
	t.Parallel()
	l := newLandlord(t)
	l.plan.merge("spec: {namespaces: [{name: apps, quota: {count/configmaps: 5}}]}")
	parent := l.parent()

	target, err := url.Parse(kcptest.Shared(t).URL())
	must(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	forward.Transport, err = rest.TransportFor(l.owner)
	must(t, err)
	// A new token is tried through the same address, and must arrive as itself.
	asToken := *forward
	asToken.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(l.owner))
	must(t, err)
	var mu sync.Mutex
	seen, kills := map[string]int{}, make(chan chan struct{})
	way := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer owner" {
			asToken.ServeHTTP(w, r)
			return
		}
		r.Header.Del("Authorization")
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var obj metav1.PartialObjectMetadata
		_ = json.Unmarshal(body, &obj)
		step := fmt.Sprint(r.Method, " ", path.Base(r.URL.Path), " ", obj.Name)
		mu.Lock()
		if r.Method != http.MethodGet {
			seen[step]++
		}
		times := seen[step]
		mu.Unlock()
		if times != 1 && times != 2 {
			forward.ServeHTTP(w, r)
			return
		} else if times == 2 {
			forward.ServeHTTP(httptest.NewRecorder(), r)
		}
		done := make(chan struct{})
		select {
		case kills <- done:
			<-done
		case <-r.Context().Done():
		}
	}))
	defer way.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: way.Certificate().Raw})
	kubeconfig := kcptest.Kubeconfig(t, &rest.Config{Host: way.URL, BearerToken: "owner", TLSClientConfig: rest.TLSClientConfig{CAData: authority}})

	acme := parent.team("acme", "plan: standard, admins: {users: [ada]}")
	replica, killed := l.replica("--tenancy-kubeconfig", kubeconfig), 0
	for last := -1; last != killed; {
		last = killed
		kcptest.Eventually(t, func() error {
			select {
			case done := <-kills:
				replica.Stop(0)
				close(done)
				replica, killed = l.replica("--tenancy-kubeconfig", kubeconfig), killed+1
				return nil
			default:
				return program.Contains(acme.get("{.status.phase} {.status.conditions}"), "Ready [")
			}
		})
	}
	// The workspace, two namespaces, a quota, two grants, a ServiceAccount, a binding, its claims and a token.
	if killed < 19 {
		t.Errorf("there were only %d kills: %v", killed, seen)
	}
	var workspaces tenancyv1alpha1.WorkspaceList
	if must(t, parent.client.List(t.Context(), &workspaces)); len(workspaces.Items) != 1 {
		t.Errorf("there are %d workspaces", len(workspaces.Items))
	}
	in := acme.inside()
	in.object("apis.kcp.io/v1alpha1", "APIBinding", "passwords").is("{.status.phase} {.spec.permissionClaims[*].state}", "Bound Accepted")
	in.object(rbacv1.SchemeGroupVersion.String(), "ClusterRoleBinding", "bindery:admins").is("{.subjects[*].name}", "ada")
	in.namespace = "apps"
	in.object("v1", "ResourceQuota", "bindery-plan").is("{.spec.hard}", `{"count/configmaps":"5"}`)
	replica.Stop(0)
}
