package launcher

import (
	"net/http"
	"net/http/httptest"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

func TestNewKCPIsNotReadyWhileItRefusesWorkspaces(t *testing.T) {
	starting := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			return
		}
		if r.URL.Query().Get("dryRun") != "All" {
			t.Errorf("%s %s would store something", r.Method, r.URL)
		}
		http.Error(w, "parent type cannot be resolved", http.StatusForbidden)
	}))
	defer starting.Close()
	if err := probe(t.Context(), &rest.Config{}, starting.URL, stageListsWorkspaces); err != nil {
		t.Errorf("a restart waits for more than a list: %v", err)
	}
	if err := probe(t.Context(), &rest.Config{}, starting.URL, stageAdmitsWorkspaces); !apierrors.IsForbidden(err) {
		t.Errorf("got %v, want the refusal", err)
	}
}
