package async

import (
	"context"
	"os"
	"time"
)

const filePollPeriod = 250 * time.Millisecond

// WatchFile calls changed each time that a file has been written, replaced, removed or created, and has
// then stayed the same for one poll period. It also calls changed once at the start, because the file
// may have changed since the caller read it. It returns when ctx ends.
//
// WatchFile polls the file's name. Unlike a watch on an inode or a directory, that keeps working after
// a rename or a symlink swap, and on any file system.
func WatchFile(ctx context.Context, name string, changed func()) {
	previous := statOrNil(name)
	pending := true
	for Sleep(ctx, filePollPeriod) {
		current := statOrNil(name)
		if !sameFileState(previous, current) {
			previous = current
			pending = true
			continue
		}
		if pending {
			pending = false
			changed()
		}
	}
}

// statOrNil returns nil for a file that is missing or cannot be examined.
func statOrNil(name string) os.FileInfo {
	info, err := os.Stat(name)
	if err != nil {
		return nil
	}
	return info
}

func sameFileState(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) &&
		a.Size() == b.Size() &&
		a.Mode() == b.Mode() &&
		a.ModTime().Equal(b.ModTime())
}
