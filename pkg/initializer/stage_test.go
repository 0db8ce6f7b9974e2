package initializer

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	initializingURL = "https://shard/services/initializingworkspaces/root:a:team"
	terminatingURL  = "https://shard/services/terminatingworkspaces/root:a:team"
)

func bothStages() (initializing, terminating stage) {
	succeed := func(context.Context, Workspace) error { return nil }
	stages := Initializer{WorkspaceType: "team", Initialize: succeed, Terminate: succeed}.stages()
	return stages[0], stages[1]
}

func TestEndpointsIn(t *testing.T) {
	initializing, terminating := bothStages()
	for name, tc := range map[string]struct {
		stage stage
		urls  []string
		want  string
	}{
		"a type that is set up":     {initializing, []string{initializingURL, terminatingURL}, "[" + initializingURL + "] <nil>"},
		"a new type":                {initializing, nil, "its endpoints yet"},
		"a kcp without terminators": {terminating, []string{initializingURL}, "this kcp has no terminators"},
		"a type without one":        {terminating, []string{initializingURL, terminatingURL}, "set spec.terminator: true"},
	} {
		workspaceType := &tenancyv1alpha1.WorkspaceType{Spec: tenancyv1alpha1.WorkspaceTypeSpec{Initializer: true}}
		for _, url := range tc.urls {
			workspaceType.Status.VirtualWorkspaces = append(workspaceType.Status.VirtualWorkspaces, tenancyv1alpha1.VirtualWorkspace{URL: url})
		}
		if got := fmt.Sprint(tc.stage.endpointsIn(workspaceType)); !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestOnlyItsOwnInitializerIsRemoved(t *testing.T) {
	initializing, terminating := bothStages()
	var workspace corev1alpha1.LogicalCluster
	workspace.Status.Initializers = []corev1alpha1.LogicalClusterInitializer{"root:b:team", "root:a:team"}
	got := fmt.Sprint(terminating.removeFrom(&workspace, terminatingURL), initializing.removeFrom(&workspace, initializingURL))
	if got += fmt.Sprint(workspace.Status.Initializers); got != "false true[root:b:team]" {
		t.Errorf("got %s", got)
	}
}

func TestAWorkspaceIsStuckFromTheStartOfItsStage(t *testing.T) {
	initializing, terminating := bothStages()
	now := time.Now()
	waiting := []corev1alpha1.LogicalCluster{{ObjectMeta: metav1.ObjectMeta{
		Annotations:       map[string]string{"kcp.io/path": "root:acme"},
		CreationTimestamp: metav1.NewTime(now.Add(-time.Hour)),
		DeletionTimestamp: &metav1.Time{Time: now.Add(-time.Second)},
	}}}
	if err := initializing.reportStuck(waiting, now); err == nil || !strings.Contains(err.Error(), "root:acme") {
		t.Errorf("got %v", err)
	}
	if err := terminating.reportStuck(waiting, now); err != nil {
		t.Error(err)
	}
}
