package async

import (
	"context"
	"os"
	"time"
)

const filePeriod = 250 * time.Millisecond

// WatchFile calls changed each time that a file has been written, replaced, removed or
// created, and has then stayed the same for a moment. It looks at the name, not at an
// inode or a folder, so no rename, symlink swap or file system can make it lose track.
func WatchFile(ctx context.Context, name string, changed func()) {
	look := func() os.FileInfo {
		info, _ := os.Stat(name) // Nil stands for a file that cannot be seen.
		return info
	}
	// It may have changed between a reconciler's first read and the first look.
	last, unreported := look(), true
	for Sleep(ctx, filePeriod) {
		now := look()
		if !sameState(last, now) {
			last, unreported = now, true
		} else if unreported {
			unreported = false
			changed()
		}
	}
}

func sameState(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}
