package kcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
)

const (
	checkPathTimeout = 10 * time.Second
	// maxCheckedDepth limits the requests that one path can cause.
	maxCheckedDepth = 16
)

var (
	logicalClusters = corev1alpha1.SchemeGroupVersion.WithResource("logicalclusters")
	workspaces      = tenancyv1alpha1.SchemeGroupVersion.WithResource("workspaces")

	errCannotTell = errors.New("the answer says nothing about the path")
)

// CheckPath finds out whether a path leads to a logical cluster. server must reach kcp's base URL. An error means
// that the check may succeed if it is repeated.
//
// kcp routes a request by its Workspace objects, and never by the path annotation that a tenant can edit. So there
// are two proofs: the LogicalCluster that is found at the path, and the Workspace in the path's parent.
func CheckPath(ctx context.Context, server rest.Interface, path logicalcluster.Path, cluster logicalcluster.Name) (kcpapi.PathTrust, error) {
	if trust := kcpapi.CheckPathSyntax(path, cluster); trust != kcpapi.PathUnchecked {
		return trust, nil
	}
	if kcpapi.ValidatePath(path) != nil {
		return kcpapi.PathRefuted, nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkPathTimeout)
	defer cancel()

	var found metav1.PartialObjectMetadata
	err := getObject(ctx, server, path, logicalClusters, corev1alpha1.LogicalClusterName, &found)
	if err == nil {
		return trustIf(logicalcluster.From(&found) == cluster), nil
	}
	// A shard without a front proxy also answers 404 for a path that it cannot follow to its end.
	if !errors.Is(err, errCannotTell) && !apierrors.IsNotFound(err) {
		return kcpapi.PathUnchecked, err
	}
	return checkAncestors(ctx, server, path, cluster)
}

// checkAncestors reads the next Workspace on the path in the nearest ancestor that allows it. Only the parent can
// confirm the path. Any ancestor can show that it leads nowhere.
func checkAncestors(
	ctx context.Context, server rest.Interface, path logicalcluster.Path, cluster logicalcluster.Name,
) (kcpapi.PathTrust, error) {
	names := strings.Split(path.String(), ":")
	for depth := min(len(names)-1, maxCheckedDepth); depth > 0; depth-- {
		ancestor := logicalcluster.NewPath(strings.Join(names[:depth], ":"))
		var child tenancyv1alpha1.Workspace
		err := getObject(ctx, server, ancestor, workspaces, names[depth], &child)
		isParent := depth == len(names)-1
		switch {
		case errors.Is(err, errCannotTell):
			continue
		case apierrors.IsNotFound(err):
			return kcpapi.PathRefuted, nil
		case err != nil:
			return kcpapi.PathUnchecked, err
		case isParent:
			return trustIf(child.Spec.Cluster == cluster.String()), nil
		default:
			return kcpapi.PathUnconfirmed, nil
		}
	}
	return kcpapi.PathUnconfirmed, nil
}

func trustIf(leadsToCluster bool) kcpapi.PathTrust {
	if leadsToCluster {
		return kcpapi.PathConfirmed
	}
	return kcpapi.PathRefuted
}

// getObject reads a cluster-scoped object. It returns NotFound only if the workspace exists and lacks that object.
func getObject(
	ctx context.Context, server rest.Interface, workspace logicalcluster.Path, resource schema.GroupVersionResource, name string, into metav1.Object,
) error {
	result := server.Get().AbsPath(kcpapi.ResourcePath(workspace, resource, ""), name).MaxRetries(0).Do(ctx)
	err := result.Error()
	if err == nil {
		data, _ := result.Raw() // Its error is the one that was just checked.
		return json.Unmarshal(data, into)
	}

	answer, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return err
	}
	lacksObject := apierror.IsObjectNotFound(err) && answer.ErrStatus.Details.Name == name
	if lacksObject || (apierror.IsOutage(err) && !isOnOtherShard(answer)) {
		return err
	}
	return errCannotTell
}

// isOnOtherShard recognizes a shard's answer for a workspace to which only a front proxy could route the request.
func isOnOtherShard(answer *apierrors.StatusError) bool {
	cause, _ := apierrors.StatusCause(answer, metav1.CauseTypeUnexpectedServerResponse)
	return answer.ErrStatus.Code == http.StatusTooManyRequests && strings.Contains(cause.Message, "on this shard")
}
