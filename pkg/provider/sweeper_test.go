package provider

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/runtime"
)

// readerWith returns a client that has a ConfigMap with each of the UIDs.
func readerWith(uids ...string) client.WithWatch {
	scheme := kcpclient.NewScheme()
	builder := fake.NewClientBuilder().WithScheme(scheme).WithRESTMapper(testrestmapper.TestOnlyStaticRESTMapper(scheme))
	for _, uid := range uids {
		builder.WithObjects(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: uid, UID: types.UID(uid)}})
	}
	return builder.Build()
}

// narrowedReader has no ConfigMap, and a binding that shows the provider only those with a label.
func narrowedReader(t *testing.T) client.WithWatch {
	claim := apisv1alpha1.PermissionClaim{GroupResource: apisv1alpha1.GroupResource{Resource: "configmaps"}}
	binding := &apisv1alpha1.APIBinding{ObjectMeta: metav1.ObjectMeta{Name: "binding", Annotations: map[string]string{
		"apis.v1alpha2.kcp.io/acceptable-permission-claims": `[{"resource":"configmaps","selector":{"matchLabels":{"a":"b"}}}]`,
	}}}
	binding.Spec.Reference.Export = &apisv1alpha1.ExportBindingReference{}
	binding.Spec.PermissionClaims = []apisv1alpha1.AcceptablePermissionClaim{{PermissionClaim: claim, State: apisv1alpha1.ClaimAccepted}}
	binding.Status.ExportPermissionClaims = []apisv1alpha1.PermissionClaim{claim}
	binding.Status.AppliedPermissionClaims = []apisv1alpha1.PermissionClaim{claim}

	c := readerWith()
	if err := c.Create(t.Context(), binding); err != nil {
		t.Fatal(err)
	}
	return c
}

func failingReader() client.WithWatch {
	return interceptor.NewClient(readerWith(), interceptor.Funcs{
		List: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error { return io.EOF },
	})
}

// A recordStore holds the UIDs of the objects that have records.
type recordStore sets.Set[string]

func (s recordStore) recorded(context.Context, Sweep) (Records, error) {
	records := Records{}
	for uid := range s {
		records[types.UID(uid)] = s.cleanUpFunc(uid)
	}
	return records, nil
}

func (s recordStore) cleanUpFunc(uid string) func(context.Context) error {
	return func(context.Context) error {
		delete(s, uid)
		return nil
	}
}

func TestSweepCleansUpOnlyWhatALiveListLacks(t *testing.T) {
	for reason, c := range map[string]struct {
		cache, live client.Client
		wantLeft    []string
		wantErr     error
	}{
		"the cache has all, so the server is not asked": {
			cache: readerWith("a", "b"), live: failingReader(), wantLeft: []string{"a", "b"},
		},
		"the cache is behind": {
			cache: readerWith("a"), live: readerWith("a", "b"), wantLeft: []string{"a", "b"},
		},
		"an object is gone": {
			cache: readerWith("a"), live: readerWith("a"), wantLeft: []string{"a"},
		},
		"a narrowed claim proves nothing": {
			cache: readerWith(), live: narrowedReader(t), wantLeft: []string{"a", "b"},
		},
		"a failed live list proves nothing": {
			cache: readerWith(), live: failingReader(), wantLeft: []string{"a", "b"}, wantErr: io.EOF,
		},
		"a failed cache read proves nothing": {
			cache: failingReader(), live: readerWith(), wantLeft: []string{"a", "b"}, wantErr: io.EOF,
		},
	} {
		t.Run(reason, func(t *testing.T) {
			store := sets.New("a", "b")
			sweeper := &Sweeper{List: &corev1.ConfigMapList{}, Recorded: recordStore(store).recorded}

			err := sweeper.sweep(t.Context(), runtime.TenantRequest{Client: c.cache, APIReader: c.live})

			if !errors.Is(err, c.wantErr) {
				t.Errorf("got %v, want %v", err, c.wantErr)
			}
			if diff := cmp.Diff(c.wantLeft, sets.List(store)); diff != "" {
				t.Errorf("records, -want +got:\n%s", diff)
			}
		})
	}
}

func TestAwaitWaitsForTheJoinedHook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sweeper := &Sweeper{Recorded: recordStore{}.recorded}
		tenant := runtime.Tenant{Cluster: "a"}

		if _, waiting := errors.AsType[runtime.WaitingError](sweeper.Await(t.Context(), tenant)); !waiting {
			t.Error("before the hook has run, Await returns no WaitingError")
		}

		time.AfterFunc(time.Second, func() { _ = sweeper.onJoined(t.Context(), runtime.TenantRequest{Tenant: tenant}) })
		if err := sweeper.Await(t.Context(), tenant); err != nil {
			t.Errorf("the hook has run during Await, which returns %v", err)
		}
	})
}
