package cache

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"

	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

func TestAReadWaitsWhileTheServerPreparesANewKind(t *testing.T) {
	for lasts, wantErr := range map[time.Duration]string{3 * time.Second: "", time.Hour: "initializing"} {
		synctest.Test(t, func(t *testing.T) {
			kcp := fakekcp.New(t)
			timer := time.AfterFunc(lasts, kcp.Fail(fakekcp.FillingCache, "*/apis/"+widgets.Group+"/v1/widgets"))
			defer timer.Stop()
			informer := start(t, newInformers(t, kcp, Rule{}), widgets)
			fakekcp.ExpectError(t, informer.WaitUntilReadable(t.Context()), wantErr)
		})
	}
}

func TestAMissingKindIsLoggedOnlyOnceItCouldHaveBeenInstalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp, log := fakekcp.New(t), &fakekcp.Journal{}
		kcp.Fail(http.StatusNotFound, widgets.Group)
		informers := newInformers(t, kcp, Rule{})
		informers.SingleCluster = fakekcp.Provider
		informers.Log = funcr.New(func(_, line string) { log.Addf("%s", line) }, funcr.Options{})
		start(t, informers, widgets)

		for _, want := range []int{0, 1} {
			fakekcp.Advance(installGrace - time.Second)
			if got := log.Count("Watching fails"); got != want {
				t.Errorf("it was logged %d times, want %d", got, want)
			}
		}
	})
}
