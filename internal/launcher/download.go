package launcher

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
)

const (
	maxChecksums, maxArchive = 1 << 20, 1 << 30
	// maxSilence ends a download that has stopped. A slow one may take as long as it needs.
	maxSilence = time.Minute
)

// download returns the release's kcp from the cache, and first puts it there if need be.
func (r Release) download(ctx context.Context, progress io.Writer) (string, error) {
	cache, err := CacheDir()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(cache, fmt.Sprintf("kcp-%s-%s-%s-release", r.Version, runtime.GOOS, runtime.GOARCH), "kcp")
	if exists(binary) {
		return binary, nil
	}
	fmt.Fprintf(progress, "Downloading kcp %s into %s. This happens once.\n", r.Version, filepath.Dir(binary))
	if err := once(ctx, binary, func(partial string) error { return r.fetch(ctx, partial, progress) }); err != nil {
		return "", fmt.Errorf("downloading kcp %s: %w", r.Version, err)
	}
	return binary, nil
}

func (r Release) fetch(ctx context.Context, binary string, progress io.Writer) error {
	prefix := "kcp_" + strings.TrimPrefix(r.Version, "v") + "_"
	name := prefix + runtime.GOOS + "_" + runtime.GOARCH + ".tar.gz"
	var checksums bytes.Buffer
	if err := r.get(ctx, prefix+"checksums.txt", maxChecksums, &checksums, io.Discard); err != nil {
		return err
	}
	want := checksumOf(name, checksums.String())
	if want == "" {
		return fmt.Errorf("its checksums do not list %s; set KCP_BINARY to a kcp for this machine", name)
	}
	archive, err := os.Create(binary + ".tar.gz")
	if err != nil {
		return err
	}
	defer os.Remove(archive.Name())
	defer archive.Close()
	digest := sha256.New()
	if err := r.get(ctx, name, maxArchive, io.MultiWriter(archive, digest), progress); err != nil {
		return err
	}
	if got := fmt.Sprintf("%x", digest.Sum(nil)); !strings.EqualFold(got, want) {
		return fmt.Errorf("%s has the SHA-256 %s, and the release's checksums say %.64q; nothing was kept", name, got, want)
	}
	if err := unpack(io.NewSectionReader(archive, 0, maxArchive), binary); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func checksumOf(name, checksums string) string {
	for line := range strings.Lines(strings.TrimPrefix(checksums, "\ufeff")) {
		if words := strings.Fields(line); len(words) == 2 && strings.TrimPrefix(words[1], "*") == name {
			return words[0]
		}
	}
	return ""
}

var downloads = &http.Client{CheckRedirect: func(req *http.Request, via []*http.Request) error {
	if !secure(req.URL) || len(via) >= 10 {
		return errors.New("it is redirected away from https, or ten times")
	}
	return nil
}}

// get copies one file of the release.
func (r Release) get(ctx context.Context, name string, limit int64, to, progress io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(maxSilence, func() { cancel(fmt.Errorf("nothing has arrived for %s", maxSilence)) })
	defer silence.Stop()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(r.Mirror, "/")+"/"+url.PathEscape(r.Version)+"/"+url.PathEscape(name), nil)
	if err != nil {
		return err
	}
	resp, err := downloads.Do(req)
	if err != nil {
		// The outer error quotes the last URL, which may be a signed one.
		return fmt.Errorf("%s: %w; check the network, or give --kcp-mirror or KCP_BINARY", req.URL.Redacted(), errors.Unwrap(err))
	}
	defer resp.Body.Close()
	tooLarge := fmt.Errorf("%s is larger than the limit of %d MiB", name, limit>>20)
	switch {
	case resp.StatusCode == http.StatusNotFound:
		return fmt.Errorf("%s does not exist; check --kcp-version and --kcp-mirror", req.URL.Redacted())
	case resp.StatusCode != http.StatusOK:
		return fmt.Errorf("%s answers %d %s", req.URL.Redacted(), resp.StatusCode, http.StatusText(resp.StatusCode))
	case resp.ContentLength > limit:
		return tooLarge
	}
	bar := newBar(progress, resp.ContentLength)
	defer fmt.Fprintln(progress)
	n, err := io.Copy(io.MultiWriter(to, bar, heartbeat{silence}), io.LimitReader(resp.Body, limit+1))
	if n > limit {
		return tooLarge
	} else if err != nil {
		return fmt.Errorf("%s is cut short: %w; try again", name, err)
	}
	return nil
}

// newBar takes a size of -1 if that is unknown.
func newBar(w io.Writer, size int64) io.Writer {
	if size == 0 {
		return io.Discard
	}
	return progressbar.NewOptions64(size, progressbar.OptionSetWriter(w), progressbar.OptionShowBytes(true), progressbar.OptionShowCount(),
		progressbar.OptionSetWidth(25), progressbar.OptionThrottle(250*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0))
}

// A heartbeat puts a timer off with each write.
type heartbeat struct{ *time.Timer }

func (h heartbeat) Write(data []byte) (int, error) {
	h.Reset(maxSilence)
	return len(data), nil
}

// unpack writes the file named kcp, and takes no path from the archive.
func unpack(archive io.Reader, binary string) error {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	files := tar.NewReader(io.LimitReader(unzipped, maxArchive))
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return errors.New("it has no file named kcp")
		} else if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg || path.Base(header.Name) != "kcp" {
			continue
		}
		file, err := os.OpenFile(binary, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o750)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, files)
		return errors.Join(err, file.Sync(), file.Close())
	}
}
