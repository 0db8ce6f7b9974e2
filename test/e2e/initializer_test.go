package e2e

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/pkg/initializer"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
)

func TestAnInitializerSetsUpWorkspaces(t *testing.T) {
	provider := newProvider(t)
	var calls journal
	teams := initializer.Initializer{WorkspaceType: "team", Initialize: func(ctx context.Context, w initializer.Workspace) error {
		calls.add(w.Path.String())
		switch calls.count(w.Path.String()) {
		case 1:
			return errors.New("not yet")
		case 2:
			panic("nor now")
		}
		return client.IgnoreAlreadyExists(w.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Cluster.String()}}))
	}}
	cfg := provider.ServiceAccount(t, teams.Rules()...)
	proxy := kcptest.NewProxy(t)
	r := startRig(t, proxy.Config(cfg))
	must(t, initializer.Register(r.Manager, teams))
	awaitSetUp := func(name string) {
		team := provider.ChildOfType(t, name, "team")
		must(t, userOf(t, team).refresh(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: team.Cluster.String()}}))
		must(t, same(calls.count(team.Path.String()) >= 3, true))
	}

	r.awaitNotReady(t, `no WorkspaceType "team"; create it with spec.initializer`)
	must(t, mentions(teams.Check().Run(t.Context(), cfg), `no WorkspaceType "team"`))
	provider.WorkspaceType(t, "team", tenancyv1alpha1.WorkspaceTypeSpec{Initializer: true})
	awaitSetUp("first")
	kcptest.Eventually(t, r.Ready)
	must(t, teams.Check().Run(t.Context(), cfg))

	t.Log("an outage shows, and is outlasted")
	proxy.Refuse()
	r.awaitNotReady(t, "initializer of team")
	proxy.Heal()
	awaitSetUp("second")
	kcptest.Eventually(t, r.Ready)
}

func TestATerminatorTearsDownWorkspacesWhereKCPHasThem(t *testing.T) {
	provider := newProvider(t)
	admin := userOf(t, provider)
	provider.WorkspaceType(t, "team", tenancyv1alpha1.WorkspaceTypeSpec{Terminator: true})
	stored := &tenancyv1alpha1.WorkspaceType{ObjectMeta: metav1.ObjectMeta{Name: "team"}}
	must(t, admin.refresh(stored))

	var calls journal
	var mayEnd atomic.Bool
	teams := initializer.Initializer{WorkspaceType: "team", Terminate: func(ctx context.Context, w initializer.Workspace) error {
		var note corev1.ConfigMap
		if err := w.Client.Get(ctx, client.ObjectKey{Namespace: "default", Name: "note"}, &note); err != nil {
			return err
		}
		calls.add(w.Path.String() + " " + note.Data["text"])
		if !mayEnd.Load() {
			return errors.New("not yet")
		}
		return nil
	}}
	cfg := provider.ServiceAccount(t, teams.Rules()...)
	r := startRig(t, cfg)
	must(t, initializer.Register(r.Manager, teams))
	if hasTerminators := stored.Spec.Terminator; !hasTerminators {
		r.awaitNotReady(t, "this kcp has no terminators")
		must(t, mentions(teams.Check().Run(t.Context(), cfg), "this kcp has no terminators"))
		return
	}

	team := provider.ChildOfType(t, "team", "team")
	note := &corev1.ConfigMap{ObjectMeta: inDefault("note"), Data: map[string]string{"text": "bye"}}
	kcptest.Eventually(t, func() error { return team.Client(t).Create(t.Context(), note) })
	workspace := &tenancyv1alpha1.Workspace{ObjectMeta: metav1.ObjectMeta{Name: "team"}}
	admin.remove(workspace)
	calls.await(t, team.Path.String()+" bye", 2)
	must(t, admin.refresh(workspace))
	mayEnd.Store(true)
	admin.awaitGone(workspace)
	kcptest.Eventually(t, r.Ready)
}
