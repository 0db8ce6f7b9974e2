package apiexport

import (
	"errors"
	"fmt"
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	conditionsv1alpha1 "github.com/kcp-dev/sdk/apis/third_party/conditions/apis/conditions/v1alpha1"
	"github.com/kcp-dev/sdk/apis/third_party/conditions/util/conditions"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
)

var errNoSlice = errors.New("no APIExportEndpointSlice in the workspace refers to it")

// A Scope limits a replica to some shards. Its zero value has them all.
type Scope struct {
	// Host is the host and port of one shard's virtual workspaces.
	Host      string
	Partition string
}

// urlsOf takes a slice without URLs for healthy: newer servers list a shard only while it has a binding.
func (s Scope) urlsOf(export *apisv1alpha1.APIExport, all []*apisv1alpha1.APIExportEndpointSlice) (urls []string, err error) {
	err = fmt.Errorf("%w; create one, as \"bindery publish\" does", errNoSlice)
	if s.Partition != "" {
		err = fmt.Errorf("%w and to the partition %q; create one", errNoSlice, s.Partition)
	}
	healthy := false
	for _, slice := range all {
		if !kcpapi.RefersTo(slice.Spec.APIExport, export) || s.Partition != "" && slice.Spec.Partition != s.Partition {
			continue
		}
		for _, e := range slice.Status.APIExportEndpoints {
			if s.Host == "" || kcpapi.HostOf(e.URL) == s.Host {
				urls = append(urls, e.URL)
			}
		}
		broken := slices.IndexFunc(slice.Status.Conditions, func(c conditionsv1alpha1.Condition) bool {
			return (c.Type == apisv1alpha1.APIExportValid || c.Type == apisv1alpha1.PartitionValid) && conditions.IsFalse(slice, c.Type)
		})
		if broken >= 0 {
			err = fmt.Errorf("its endpoint slice %q is not valid: %s", slice.Name, slice.Status.Conditions[broken].Message)
		} else if len(slice.Status.Conditions)+len(slice.Status.APIExportEndpoints) == 0 {
			err = fmt.Errorf("its endpoint slice %q has no URL: %w", slice.Name, listwatch.ErrPending)
		} else {
			healthy = true
		}
	}
	if healthy {
		err = nil
	}
	return urls, err
}
