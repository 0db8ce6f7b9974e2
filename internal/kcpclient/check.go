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

// CheckWorkspace returns an error that names cause and cure unless cfg reaches a kcp
// workspace that its credentials may enter.
func CheckWorkspace(ctx context.Context, cfg *rest.Config) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	client, err := discovery.NewDiscoveryClientForConfig(cfg)
	if err != nil {
		return fmt.Errorf("the credentials cannot be used: %w; mend the kubeconfig", err)
	}
	err = client.RESTClient().Get().AbsPath("/apis/apis.kcp.io/v1alpha1").Do(ctx).Error()
	server, path, _ := kcpapi.SplitServerURL(cfg.Host) // The client above has accepted the address.
	switch {
	case apierrors.IsForbidden(err):
		// kcp does not tell a missing workspace from a closed one.
		return fmt.Errorf("workspace %s does not exist, or these credentials may not enter it; check the path, or grant \"access\" there", path)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("workspace %s does not exist, or %s is not a kcp; check the path and the server address", path, kcpapi.RedactURL(server))
	}
	return apierror.Explain(err)
}
