package async

import (
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

func TestWatchFileReportsEachChangeOnceItHasSettled(t *testing.T) {
	write := func(name, content string) error { return os.WriteFile(name, []byte(content), 0o600) }
	for reason, c := range map[string]struct {
		change func(name string) error
		want   int32
	}{
		"no change": {change: func(string) error { return nil }},
		"a write":   {change: func(name string) error { return write(name, "longer") }, want: 1},
		"a removal": {change: os.Remove, want: 1},
		"a rename over it, with the same size": {want: 1, change: func(name string) error {
			return errors.Join(write(name+".new", "new"), os.Rename(name+".new", name))
		}},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				name := filepath.Join(t.TempDir(), "file")
				fakekcp.ExpectError(t, write(name, "old"), "")
				var calls atomic.Int32
				go WatchFile(t.Context(), name, func() { calls.Add(1) })
				fakekcp.Advance(time.Second)
				if got := calls.Swap(0); got != 1 {
					t.Errorf("got %d calls at the start, want 1", got)
				}

				fakekcp.ExpectError(t, c.change(name), "")
				fakekcp.Advance(filePollPeriod)
				if calls.Load() != 0 {
					t.Error("a file that may be half written was reported")
				}
				fakekcp.Advance(time.Second)
				if got := calls.Load(); got != c.want {
					t.Errorf("got %d calls, want %d", got, c.want)
				}
			})
		})
	}
}
