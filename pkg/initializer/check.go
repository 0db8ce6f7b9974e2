package initializer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

// stuckAfter is how long a workspace may wait before "doctor" reports it.
const stuckAfter = 2 * time.Minute

// Check returns a check for "doctor". Put it in the provider's Checks. It passes if the type is set up, each of its
// endpoints answers, and no workspace has been waiting for more than two minutes.
func (i Initializer) Check() provider.Check {
	return provider.Check{Name: "no workspace of the type " + i.WorkspaceType + " is stuck", Run: i.check}
}

func (i Initializer) check(ctx context.Context, cfg *rest.Config) error {
	reader, err := kcpclient.New(cfg, kcpclient.NewScheme())
	if err != nil {
		return err
	}
	var errs []error
	for _, s := range i.stages() {
		urls, err := s.endpoints(ctx, reader)
		errs = append(errs, err)
		for _, url := range urls {
			waiting, err := listWaiting(ctx, cfg, url, 0)
			errs = append(errs, err, s.reportStuck(waiting, time.Now()))
		}
	}
	return errors.Join(errs...)
}

func (s stage) reportStuck(waiting []corev1alpha1.LogicalCluster, now time.Time) error {
	var stuck []logicalcluster.Path
	for _, workspace := range waiting {
		since := workspace.CreationTimestamp
		if s.isTermination && workspace.DeletionTimestamp != nil {
			since = *workspace.DeletionTimestamp
		}
		if now.Sub(since.Time) > stuckAfter {
			stuck = append(stuck, kcpapi.PathOf(&workspace))
		}
	}
	if len(stuck) == 0 {
		return nil
	}
	return fmt.Errorf("these workspaces wait for the %s: %s; check that the program runs, and search its log for their paths",
		s.noun, terminal.Summarize(stuck))
}
