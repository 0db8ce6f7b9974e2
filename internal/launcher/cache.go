package launcher

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// CacheDir returns the folder that holds servers which were built or downloaded.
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

// once makes a file in the cache, whole or not at all. Of any number of processes that ask at once, one calls write.
func once(ctx context.Context, file string, write func(partial string) error) error {
	dir := filepath.Dir(file)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return fmt.Errorf("cannot use the cache folder: %w; set BINDERY_CACHE_DIR to a writable one", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
		return fmt.Errorf("waiting for another process to make %s: %w", file, err)
	}
	defer lock.Close()
	if exists(file) {
		return nil
	}
	partial := file + ".partial"
	defer os.Remove(partial)
	if err := write(partial); err != nil {
		return err
	}
	return os.Rename(partial, file)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
