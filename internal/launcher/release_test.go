package launcher

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
)

func archiveOf(name, content string) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	files := tar.NewWriter(zipped)
	// Writes to a buffer cannot fail. The symbolic link must not be mistaken for the binary.
	_ = files.WriteHeader(&tar.Header{Name: "kcp", Typeflag: tar.TypeSymlink, Linkname: "/bin/sh"})
	_ = files.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))})
	_, _ = io.WriteString(files, content)
	_ = errors.Join(files.Close(), zipped.Close())
	return out.Bytes()
}

// mirror serves a release of every version. Its archive has a file named member, whose content is the
// version. If tamper is not nil, it answers the requests for archives instead.
func mirror(t *testing.T, member string, tamper http.HandlerFunc) (url string, archives *atomic.Int32) {
	t.Setenv("BINDERY_CACHE_DIR", t.TempDir())
	t.Setenv("KCP_BINARY", "")
	archives = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		version := path.Base(path.Dir(req.URL.Path))
		archive := archiveOf(member, version)
		name := fmt.Sprintf("kcp_%s_%s_%s.tar.gz", version[1:], runtime.GOOS, runtime.GOARCH)
		switch file := path.Base(req.URL.Path); {
		case file == "kcp_"+version[1:]+"_checksums.txt":
			fmt.Fprintf(w, "00  kubectl-%s\r\n%x  %s\r\n", name, sha256.Sum256(archive), name)
		case file != name:
			http.NotFound(w, req)
		case tamper != nil:
			tamper(w, req)
		default:
			archives.Add(1)
			_, _ = w.Write(archive)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, archives
}

func TestConcurrentCallersDownloadOnce(t *testing.T) {
	url, archives := mirror(t, "../../bin/kcp", nil)
	var group errgroup.Group
	var bars atomic.Int32
	for range 4 {
		group.Go(func() error {
			var progress strings.Builder
			binary, err := Release{Version: "v0.30.1", Mirror: url}.download(t.Context(), &progress)
			if strings.Contains(progress.String(), "100%") {
				bars.Add(1)
			}
			if text, _ := os.ReadFile(binary); err == nil && string(text) != "v0.30.1" {
				return fmt.Errorf("the binary is %q", text)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil || archives.Load() != 1 || bars.Load() != 1 {
		t.Errorf("%d downloads, %d bars, %v", archives.Load(), bars.Load(), err)
	}
}

func TestBadDownloadLeavesNothing(t *testing.T) {
	declareSize := func(size int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", strconv.Itoa(size)) }
	}
	for want, tamper := range map[string]http.HandlerFunc{
		"checksums say":  func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archiveOf("kcp", "other")) },
		"does not exist": http.NotFound,
		"503":            func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"cut short":      declareSize(100),
		"larger than":    declareSize(maxArchiveSize + 1),
		"redirected": func(w http.ResponseWriter, req *http.Request) {
			http.Redirect(w, req, req.URL.Path, http.StatusFound)
		},
		"no file named kcp": nil,
	} {
		url, _ := mirror(t, "README.md", tamper)
		_, err := Release{Version: "v0.30.1", Mirror: url}.download(t.Context(), io.Discard)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
		if left, _ := fs.Glob(os.DirFS(os.Getenv("BINDERY_CACHE_DIR")), "*/kcp*"); len(left) > 0 {
			t.Errorf("%s: %v is left", want, left)
		}
	}
}

func TestWhichKCPAFolderGets(t *testing.T) {
	const build = `
		if [ "$1" = env ]; then echo "$FAKE_GO"; exit; fi
		while [ "$1" != -o ]; do shift; done
		printf built >"$2"`
	own := filepath.Join(t.TempDir(), "own")
	if err := os.WriteFile(own, []byte("own"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ reason, flag, previous, toolchain, override, want string }{
		{reason: "new, with Go", toolchain: "go1.26.3 local", want: "built v0.26.0"},
		{reason: "an old Go fetches a new one", toolchain: "go1.22.0 auto", want: "built v0.26.0"},
		{reason: "an old Go that does not", toolchain: "go1.19.8", want: DefaultRelease + " " + DefaultRelease},
		{reason: "new, without Go", want: DefaultRelease + " " + DefaultRelease},
		{
			reason:   "Go was installed later",
			previous: "v0.30.0", toolchain: "go1.26.3 local", want: "v0.30.0 v0.30.0",
		},
		{reason: "Go was removed later", previous: "v0.26.0", want: "v0.26.0 v0.26.0"},
		{reason: "the variable overrides the folder", previous: "v0.30.0", override: own, want: "own KCP_BINARY"},
		{
			reason:   "the variable was unset later",
			previous: "KCP_BINARY", toolchain: "go1.26.3 local", want: "of unknown version",
		},
		{reason: "the flag follows the variable", flag: "v0.31.0", previous: "KCP_BINARY", want: "v0.31.0 v0.31.0"},
		{
			reason: "the flag overrides the variable",
			flag:   "v0.31.0", previous: "v0.30.0", override: own, want: "v0.31.0 v0.31.0",
		},
		{reason: "a downgrade is refused", flag: "v0.29.0", previous: "v0.30.0", want: "the data of kcp v0.30.0"},
	} {
		url, _ := mirror(t, "bin/kcp", nil)
		t.Setenv("KCP_BINARY", c.override)
		t.Setenv("FAKE_GO", c.toolchain)
		t.Setenv("PATH", t.TempDir())
		if c.toolchain != "" {
			t.Setenv("PATH", filepath.Dir(script(t, "go", build)))
		}
		binary, version, err := Release{Version: c.flag, Mirror: url}.binary(t.Context(), c.previous, io.Discard)
		text, _ := os.ReadFile(binary) // There is none after an error.
		if got := fmt.Sprintf("%s %s %v", text, version, err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.reason, got, c.want)
		}
	}
}

func TestReleaseFlags(t *testing.T) {
	for given, wantValid := range map[Release]bool{
		{Mirror: OfficialMirror}:                             true,
		{Version: "0.32.3", Mirror: "http://127.0.0.1:1/x/"}: true,
		{Version: "v0.33.0-rc.1", Mirror: OfficialMirror}:    true,
		{Version: "v0.25.0", Mirror: OfficialMirror}:         false,
		{Version: "latest", Mirror: OfficialMirror}:          false,
		{Version: "v0.32", Mirror: OfficialMirror}:           false,
		{Version: "v0.32.3/../x", Mirror: OfficialMirror}:    false,
		{Mirror: "http://mirror.example.com"}:                false,
		{}:                                                   false,
	} {
		if err := given.Check(); (err == nil) != wantValid {
			t.Errorf("%v: got %v", given, err)
		}
		if wantValid && given.Version != "" && !strings.HasPrefix(given.Version, "v") {
			t.Errorf("%v: the version has no v", given)
		}
	}
}

func TestMinGoVersionMatchesThePin(t *testing.T) {
	files, _, err := kcpPin.cacheEntry()
	want := "\ngo " + strings.TrimPrefix(minGoVersion, "go") + "\n"
	if err != nil || !bytes.Contains(files["go.mod"], []byte(want)) {
		t.Errorf("kcp.mod lacks %q: %v", want, err)
	}
}

func TestStoredStateStaysReadable(t *testing.T) {
	dir := t.TempDir()
	ports, err := FreePorts(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	stored := fmt.Appendf(nil, `{"format":1,"port":%d,"token":"T","kcp":"v0.26.0"}`, ports[0])
	if err := os.WriteFile(filepath.Join(dir, "state.json"), stored, 0o600); err != nil {
		t.Fatal(err)
	}
	want := state{Format: 1, Port: ports[0], Token: "T", KCP: "v0.26.0"}
	if got, err := loadState(t.Context(), dir, 0); got != want {
		t.Errorf("got %v, %v", got, err)
	}
}
