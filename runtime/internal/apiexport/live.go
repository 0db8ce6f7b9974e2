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
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// ErrWithdrawn is the answer about an export that is not being served.
var ErrWithdrawn = errors.New("the export is not being served")

func (s *Supervisors) supervisor(name string) (*supervisor, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sup := s.supervisors[name]; sup != nil {
		return sup, nil
	}
	return nil, ErrWithdrawn
}

// Endpoints returns those of an export that have tenants, if all of these are known.
func (s *Supervisors) Endpoints(name string) ([]*endpoint.Endpoint, error) {
	sup, err := s.supervisor(name)
	if err != nil {
		return nil, err
	}
	sup.mu.Lock()
	stage, shards := sup.stage, sup.shards
	sup.mu.Unlock()
	var endpoints []*endpoint.Endpoint
	for _, url := range slices.Sorted(maps.Keys(shards)) {
		if err := shards[url].roster.SyncErr(); err != nil {
			return nil, fmt.Errorf("endpoint %s: %w", url, err)
		}
		if !shards[url].roster.IsIdle() {
			endpoints = append(endpoints, shards[url].Endpoint)
		}
	}
	return endpoints, stage
}

// Live reads an APIExport from the server.
func (s *Supervisors) GetLive(ctx context.Context, name string) (*apisv1alpha1.APIExport, error) {
	result := s.Server.REST.Get().AbsPath(s.collection("apiexports").Path, name).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, fmt.Errorf("reading the APIExport: %w", apierror.Explain(err))
	}
	data, _ := result.Raw()
	export := &apisv1alpha1.APIExport{}
	return export, json.Unmarshal(data, export)
}

// A Census is who binds an export, by live lists.
type Bindings struct {
	// ExportCluster is the workspace of the export that was counted.
	ExportCluster logicalcluster.Name
	Bound         sets.Set[logicalcluster.Name]
	// Failed has the recorded URLs that gave no list.
	Failed map[string]error
}

// Census lists the bindings at every current URL of an export, which must all
// answer, and at URLs that it had before. It fails unless the export exists throughout.
func (s *Supervisors) ListBound(ctx context.Context, name string, recorded sets.Set[string]) (Bindings, error) {
	sup, err := s.supervisor(name)
	if err != nil {
		return Bindings{}, err
	}
	sup.mu.Lock()
	stage, current := sup.stage, sets.New(sup.everywhere...)
	sup.mu.Unlock()
	if stage != nil {
		return Bindings{}, stage
	}
	export, err := s.GetLive(ctx, name)
	if err != nil {
		return Bindings{}, err
	}
	census := Bindings{ExportCluster: logicalcluster.From(export), Bound: sets.New[logicalcluster.Name](), Failed: map[string]error{}}
	for url := range current.Union(recorded) {
		bound, err := s.boundAt(ctx, endpoint.Address{URL: url, Export: name, ExportCluster: logicalcluster.From(export)})
		if err != nil {
			census.Failed[url] = fmt.Errorf("endpoint %s: %w", url, apierror.Explain(err))
			if current.Has(url) {
				return Bindings{}, census.Failed[url]
			}
		}
		maps.Copy(census.Bound, bound)
	}
	after, err := s.GetLive(ctx, name)
	if err == nil && (after.UID != export.UID || after.DeletionTimestamp != nil) {
		err = errors.New("the APIExport is being deleted")
	}
	return census, err
}

func (s *Supervisors) boundAt(ctx context.Context, at endpoint.Address) (sets.Set[logicalcluster.Name], error) {
	c, err := transport.NewPool(s.Shared.Credentials, at.URL)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return tenant.ListBound(ctx, c.REST, at)
}
