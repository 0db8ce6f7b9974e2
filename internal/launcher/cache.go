package launcher

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// CacheDir returns the directory for the server binaries that have been built or downloaded.
func CacheDir() (string, error) {
	if dir := os.Getenv("BINDERY_CACHE_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no cache folder: %w; set BINDERY_CACHE_DIR", err)
	}
	return filepath.Join(dir, "bindery"), nil
}

// createOnce creates a file in the cache atomically, by having write fill a temporary file. If several
// processes call it at once, one writes and the others wait for it.
func createOnce(ctx context.Context, file string, write func(tempFile string) error) error {
	dir := filepath.Dir(file)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return fmt.Errorf("cannot use the cache folder: %w; set BINDERY_CACHE_DIR to a writable one", err)
	}

	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
		return fmt.Errorf("waiting for another process to create %s: %w", file, err)
	}
	defer lock.Close()
	if exists(file) {
		return nil
	}

	tempFile := file + ".partial"
	defer os.Remove(tempFile)
	if err := write(tempFile); err != nil {
		return err
	}
	return os.Rename(tempFile, file)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
