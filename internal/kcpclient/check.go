package kcpclient

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
)

const checkTimeout = 10 * time.Second

// CheckWorkspace returns nil if cfg reaches a kcp workspace that its credentials may access. Otherwise
// its error says what is wrong and how to fix it.
func CheckWorkspace(ctx context.Context, cfg *rest.Config) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()

	client, err := discovery.NewDiscoveryClientForConfig(cfg)
	if err != nil {
		return fmt.Errorf("the credentials cannot be used: %w; fix the kubeconfig", err)
	}
	// Every workspace serves this API group, and a plain Kubernetes cluster does not.
	err = client.RESTClient().Get().AbsPath("/apis/apis.kcp.io/v1alpha1").Do(ctx).Error()

	server, path, _ := kcpapi.SplitServerURL(cfg.Host) // The client above has accepted the address.
	switch {
	case apierrors.IsForbidden(err):
		// kcp answers 403 both for a missing workspace and for one without access.
		return fmt.Errorf("workspace %s does not exist, or these credentials may not access it; "+
			"check the path, or grant the verb \"access\" there", path)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("workspace %s does not exist, or %s is not a kcp; check the path and the server address",
			path, kcpapi.RedactURL(server))
	default:
		return apierror.Explain(err)
	}
}
