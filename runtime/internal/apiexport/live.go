package apiexport

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// ErrWithdrawn is returned for an export that has no supervisor.
var ErrWithdrawn = errors.New("the export is not being served")

func (s *Supervisors) supervisorOf(export string) (*supervisor, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sup := s.running[export]
	if sup == nil {
		return nil, ErrWithdrawn
	}
	return sup, nil
}

// Endpoints returns the endpoints of an export that have tenants. It returns an error if some endpoint or
// tenant may be missing.
func (s *Supervisors) Endpoints(export string) ([]*endpoint.Endpoint, error) {
	sup, err := s.supervisorOf(export)
	if err != nil {
		return nil, err
	}
	sup.mu.Lock()
	urlsErr, shards := sup.urlsErr, sup.shards
	sup.mu.Unlock()

	var endpoints []*endpoint.Endpoint
	for _, url := range slices.Sorted(maps.Keys(shards)) {
		shard := shards[url]
		if err := shard.bindings.SyncErr(); err != nil {
			return nil, fmt.Errorf("endpoint %s: %w", url, err)
		}
		if !shard.bindings.IsIdle() {
			endpoints = append(endpoints, shard.Endpoint)
		}
	}
	return endpoints, urlsErr
}

// Current returns the state of an APIExport that is being served, or nil if there is none. It must not be modified.
func (s *Supervisors) Current(name string) *apisv1alpha1.APIExport {
	sup, err := s.supervisorOf(name)
	if err != nil {
		return nil
	}
	sup.mu.Lock()
	defer sup.mu.Unlock()
	return sup.synced
}

// GetLive reads an APIExport from the server.
func (s *Supervisors) GetLive(ctx context.Context, name string) (*apisv1alpha1.APIExport, error) {
	result := s.Server.REST.Get().AbsPath(s.collection("apiexports").Path, name).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, fmt.Errorf("reading the APIExport: %w", apierror.Explain(err))
	}
	data, _ := result.Raw() // Its error is the one that was just checked.
	export := &apisv1alpha1.APIExport{}
	return export, json.Unmarshal(data, export)
}

// BoundClusters is the result of ListBound.
type BoundClusters struct {
	// ExportCluster is the logical cluster of the APIExport.
	ExportCluster logicalcluster.Name
	// Clusters are those that bind it.
	Clusters sets.Set[logicalcluster.Name]
	// ListErrs holds the error of each former URL that could not be listed.
	ListErrs map[string]error
}

// listBound finds the clusters that bind an export, with live lists at all of its current URLs, whether in
// this replica's scope or not, and at formerURLs. It fails if a current URL cannot be listed, or if the
// export is deleted or recreated meanwhile.
func (s *Supervisors) listBound(ctx context.Context, name string, formerURLs sets.Set[string]) (BoundClusters, error) {
	currentURLs, err := s.allURLsOf(name)
	if err != nil {
		return BoundClusters{}, err
	}
	before, err := s.GetLive(ctx, name)
	if err != nil {
		return BoundClusters{}, err
	}

	id := kcpapi.IDOf(before)
	bound := BoundClusters{ExportCluster: id.Cluster, Clusters: sets.New[logicalcluster.Name](), ListErrs: map[string]error{}}
	for url := range currentURLs.Union(formerURLs) {
		clusters, err := s.listBoundAt(ctx, url, id)
		if err == nil {
			maps.Copy(bound.Clusters, clusters)
			continue
		}
		err = fmt.Errorf("endpoint %s: %w", url, apierror.Explain(err))
		if currentURLs.Has(url) {
			return BoundClusters{}, err
		}
		bound.ListErrs[url] = err
	}

	after, err := s.GetLive(ctx, name)
	if err != nil {
		return bound, err
	}
	if after.UID != before.UID || after.DeletionTimestamp != nil {
		return bound, errors.New("the APIExport is being deleted")
	}
	return bound, nil
}

func (s *Supervisors) allURLsOf(export string) (sets.Set[string], error) {
	sup, err := s.supervisorOf(export)
	if err != nil {
		return nil, err
	}
	sup.mu.Lock()
	defer sup.mu.Unlock()
	return sets.New(sup.allURLs...), sup.urlsErr
}

func (s *Supervisors) listBoundAt(ctx context.Context, url string, export kcpapi.ExportID) (sets.Set[logicalcluster.Name], error) {
	credentials := s.credentialsFor(url)
	pool, err := transport.NewPool(credentials, credentials.Config.Host)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	return tenant.ListBound(ctx, pool.REST, export)
}
