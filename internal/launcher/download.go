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
	maxChecksumsSize = 1 << 20
	maxArchiveSize   = 1 << 30
	maxRedirects     = 10
	// idleTimeout ends a download that receives nothing. One that is only slow may take as long as it needs.
	idleTimeout = time.Minute
)

var downloadClient = &http.Client{CheckRedirect: checkRedirect}

func checkRedirect(req *http.Request, via []*http.Request) error {
	if !isSecure(req.URL) || len(via) >= maxRedirects {
		return errors.New("it is redirected away from https, or ten times")
	}
	return nil
}

// download returns the path of the release's binary in the cache, and downloads it first if it is missing.
func (r Release) download(ctx context.Context, progress io.Writer) (string, error) {
	cache, err := CacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, fmt.Sprintf("kcp-%s-%s-%s-release", r.Version, runtime.GOOS, runtime.GOARCH))
	binary := filepath.Join(dir, "kcp")
	if exists(binary) {
		return binary, nil
	}

	fmt.Fprintf(progress, "Downloading kcp %s into %s. This happens once.\n", r.Version, dir)
	err = createOnce(ctx, binary, func(tempFile string) error { return r.fetchBinary(ctx, tempFile, progress) })
	if err != nil {
		return "", fmt.Errorf("downloading kcp %s: %w", r.Version, err)
	}
	return binary, nil
}

// fetchBinary downloads the release's archive for this machine, verifies its checksum, and extracts kcp to output.
func (r Release) fetchBinary(ctx context.Context, output string, progress io.Writer) error {
	prefix := "kcp_" + strings.TrimPrefix(r.Version, "v") + "_"
	archiveName := prefix + runtime.GOOS + "_" + runtime.GOARCH + ".tar.gz"

	var checksums bytes.Buffer
	if err := r.fetchFile(ctx, prefix+"checksums.txt", maxChecksumsSize, &checksums, io.Discard); err != nil {
		return err
	}
	want := checksumOf(archiveName, checksums.String())
	if want == "" {
		return fmt.Errorf("its checksums do not list %s; set KCP_BINARY to a kcp for this machine", archiveName)
	}

	archive, err := os.Create(output + ".tar.gz")
	if err != nil {
		return err
	}
	defer os.Remove(archive.Name())
	defer archive.Close()

	digest := sha256.New()
	if err := r.fetchFile(ctx, archiveName, maxArchiveSize, io.MultiWriter(archive, digest), progress); err != nil {
		return err
	}
	got := fmt.Sprintf("%x", digest.Sum(nil))
	if !strings.EqualFold(got, want) {
		return fmt.Errorf("%s has the SHA-256 %s, and the release's checksums say %.64q; nothing was kept",
			archiveName, got, want)
	}

	if err := extractKCP(io.NewSectionReader(archive, 0, maxArchiveSize), output); err != nil {
		return fmt.Errorf("%s: %w", archiveName, err)
	}
	return nil
}

// checksumOf finds a file's checksum in the output of sha256sum. It returns "" if the file is not listed.
func checksumOf(name, checksums string) string {
	for line := range strings.Lines(strings.TrimPrefix(checksums, "\ufeff")) {
		fields := strings.Fields(line)
		if len(fields) == 2 && strings.TrimPrefix(fields[1], "*") == name {
			return fields[0]
		}
	}
	return ""
}

// fetchFile downloads one file of the release, of at most limit bytes.
func (r Release) fetchFile(ctx context.Context, name string, limit int64, to, progress io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	idleTimer := time.AfterFunc(idleTimeout, func() { cancel(fmt.Errorf("nothing has arrived for %s", idleTimeout)) })
	defer idleTimer.Stop()

	address := strings.TrimRight(r.Mirror, "/") + "/" + url.PathEscape(r.Version) + "/" + url.PathEscape(name)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	resp, err := downloadClient.Do(req)
	if err != nil {
		// The outer error is dropped, because it quotes the last redirect, which can be a signed URL.
		return fmt.Errorf("%s: %w; check the network, or give --kcp-mirror or KCP_BINARY",
			req.URL.Redacted(), errors.Unwrap(err))
	}
	defer resp.Body.Close()

	errTooLarge := fmt.Errorf("%s is larger than the limit of %d MiB", name, limit>>20)
	switch {
	case resp.StatusCode == http.StatusNotFound:
		return fmt.Errorf("%s does not exist; check --kcp-version and --kcp-mirror", req.URL.Redacted())
	case resp.StatusCode != http.StatusOK:
		return fmt.Errorf("%s answers %d %s", req.URL.Redacted(), resp.StatusCode, http.StatusText(resp.StatusCode))
	case resp.ContentLength > limit:
		return errTooLarge
	}

	bar := newProgressBar(progress, resp.ContentLength)
	defer fmt.Fprintln(progress)
	n, err := io.Copy(io.MultiWriter(to, bar, idleResetter{timer: idleTimer}), io.LimitReader(resp.Body, limit+1))
	if n > limit {
		return errTooLarge
	}
	if err != nil {
		return fmt.Errorf("%s is cut short: %w; try again", name, err)
	}
	return nil
}

// newProgressBar returns a writer that shows on w how much has been written to it. size is -1 if it is unknown.
func newProgressBar(w io.Writer, size int64) io.Writer {
	if size == 0 {
		return io.Discard
	}
	return progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(w),
		progressbar.OptionShowBytes(true),
		progressbar.OptionShowCount(),
		progressbar.OptionSetWidth(25),
		progressbar.OptionThrottle(250*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0),
	)
}

// An idleResetter is a writer that restarts the idle timeout with each write.
type idleResetter struct{ timer *time.Timer }

func (r idleResetter) Write(data []byte) (int, error) {
	r.timer.Reset(idleTimeout)
	return len(data), nil
}

// extractKCP writes the archive's regular file named kcp to output. No path in the archive decides where
// anything is written.
func extractKCP(archive io.Reader, output string) error {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	files := tar.NewReader(io.LimitReader(unzipped, maxArchiveSize))
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return errors.New("it has no file named kcp")
		}
		if err != nil {
			return err
		}
		if header.Typeflag == tar.TypeReg && path.Base(header.Name) == "kcp" {
			return writeExecutable(output, files)
		}
	}
}

func writeExecutable(name string, content io.Reader) error {
	file, err := os.OpenFile(name, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o750)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}
