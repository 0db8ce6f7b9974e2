package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tenancyapi "github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

// A parent gets three quarters of the 8 workers.
const benchTenants, benchConcurrency = 100, 6

// BenchmarkTenants compares 100 Tenants with a script that makes the same workspaces. kcp
// slows down as it fills, so the script runs before and after, and its mean counts.
func BenchmarkTenants(b *testing.B) {
	l := newLandlord(b)
	served := l.parent()
	stop := l.serve("--tenancy-repair-period=1m")
	// The first binding of a schema is slow, for either.
	served.team("warm", "plan: standard").phase("Ready")

	timed := func(each func(name string) error) float64 {
		began := time.Now()
		var group errgroup.Group
		group.SetLimit(benchConcurrency)
		for i := range benchTenants {
			group.Go(func() error { return each(fmt.Sprint("team-", i)) })
		}
		must(b, group.Wait())
		return time.Since(began).Seconds()
	}
	runScript := func() float64 {
		s := &script{Context: b.Context(), landlord: l, parent: l.parent()}
		return timed(s.makeWorkspace) + timed(s.furnish)
	}
	before := runScript()

	began := time.Now()
	events, err := served.client.Watch(b.Context(), &tenancyapi.TenantList{}, &client.ListOptions{Raw: &metav1.ListOptions{TimeoutSeconds: new(int64(900))}})
	must(b, err)
	defer events.Stop()
	timed(func(name string) error {
		return served.client.Create(b.Context(), &tenancyapi.Tenant{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: tenancyapi.TenantSpec{Plan: "standard"}})
	})
	for ready := sets.New("warm"); ready.Len() <= benchTenants; {
		tenant, ok := (<-events.ResultChan()).Object.(*tenancyapi.Tenant)
		if !ok {
			b.Fatalf("only %d are ready", ready.Len())
		} else if tenant.Status.Phase == tenancyapi.PhaseReady {
			ready.Insert(tenant.Name)
		}
	}
	tenants := time.Since(began).Seconds()
	stop()
	after := runScript()
	b.ReportMetric(before, "s-script-before")
	b.ReportMetric(after, "s-script-after")
	b.ReportMetric(tenants, "s-tenants")
	b.ReportMetric(2*tenants/(before+after), "ratio")
}

// A script sends the requests that a Tenant needs, and keeps no record or status.
type script struct {
	context.Context
	*landlord
	parent *place
}

func (s *script) in(path string) (client.Client, error) {
	cfg, _, err := kcpapi.WorkspaceConfig(s.owner, path)
	if err != nil {
		return nil, err
	}
	// A shared mapper spares it the discovery, as Bindery's does.
	return client.New(kcpclient.WithDefaults(cfg), client.Options{Scheme: s.parent.client.Scheme(), Mapper: s.parent.client.RESTMapper()})
}

func (s *script) makeWorkspace(name string) error {
	c, err := s.in(s.parent.Path.String())
	if err != nil {
		return err
	}
	return c.Create(s, &tenancyv1alpha1.Workspace{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

func (s *script) furnish(name string) error {
	ctx, cancel := context.WithTimeout(s, 10*time.Minute)
	defer cancel()
	parent, errParent := s.in(s.parent.Path.String())
	c, errChild := s.in(s.parent.Path.Join(name).String())
	if err := errors.Join(errParent, errChild); err != nil {
		return err
	}
	made, token := &tenancyv1alpha1.Workspace{}, &authenticationv1.TokenRequest{}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: "admin"}}
	bound := &apisv1alpha1.APIBinding{ObjectMeta: metav1.ObjectMeta{Name: "passwords"}}
	bound.Spec.Reference.Export = &apisv1alpha1.ExportBindingReference{Path: s.Path.String(), Name: "passwords"}
	unless := func(done bool, err error) error {
		if !done {
			return cmp.Or(err, errors.New("not yet"))
		}
		return nil
	}
	for _, step := range []func() error{
		func() error {
			err := parent.Get(ctx, client.ObjectKey{Name: name}, made)
			return unless(made.Status.Phase == "Ready", err)
		},
		func() error {
			return c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: account.Namespace}})
		},
		func() error { return c.Create(ctx, account) },
		func() error {
			return c.Create(ctx, &rbacv1.ClusterRoleBinding{
				ObjectMeta: metav1.ObjectMeta{Name: "kubeconfig"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
				Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: account.Namespace, Name: account.Name}},
			})
		},
		func() error { return c.Create(ctx, bound) },
		func() error {
			if err := c.Get(ctx, client.ObjectKeyFromObject(bound), bound); len(bound.Status.ExportPermissionClaims) == 0 {
				return unless(false, err)
			}
			bound.Spec.PermissionClaims = []apisv1alpha1.AcceptablePermissionClaim{{PermissionClaim: bound.Status.ExportPermissionClaims[0], State: apisv1alpha1.ClaimAccepted}}
			return c.Update(ctx, bound)
		},
		func() error {
			err := c.Get(ctx, client.ObjectKeyFromObject(bound), bound)
			return unless(bound.Status.Phase == "Bound" && len(bound.Status.AppliedPermissionClaims) > 0, err)
		},
		func() error { return c.SubResource("token").Create(ctx, account, token) },
		func() error {
			return s.parent.client.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, StringData: map[string]string{"token": token.Status.Token}})
		},
	} {
		if err := kcpclient.Poll(ctx, func(context.Context) error { return step() }); err != nil {
			return err
		}
	}
	return nil
}
