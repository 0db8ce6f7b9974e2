package doctor

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bindery-kcp/bindery/internal/backendreport"
)

// checkBackends checks that the leader can reach each backend that it uses.
func (d *doctor) checkBackends(ctx context.Context) {
	reports, err := backendreport.List(ctx, d.workspace, d.Namespace)
	if apierrors.IsForbidden(err) {
		return // Only a service with backends has reports, and the RBAC check covers what that needs.
	}
	if err != nil {
		d.reportReadError("backends", err)
		return
	}
	for _, report := range reports {
		var cause error
		if report.Error != "" {
			cause = fmt.Errorf("it has been down since %s: %s", report.Since.Format(time.RFC3339), report.Error)
		}
		fix := "from where \"serve\" runs, try its kubeconfig: kubectl --kubeconfig BACKEND_KUBECONFIG get namespaces"
		d.passOrFail("backend "+report.Name, cause, fix)
	}
}
