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
	_ = files.WriteHeader(&tar.Header{Name: "kcp", Typeflag: tar.TypeSymlink, Linkname: "/bin/sh"}) // A buffer takes everything.
	_ = files.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))})
	_, _ = io.WriteString(files, content)
	_ = errors.Join(files.Close(), zipped.Close())
	return out.Bytes()
}

// mirror serves every version, whose kcp has that version as its text. tamper may answer for the archive.
func mirror(t *testing.T, member string, tamper http.HandlerFunc) (url string, archives *atomic.Int32) {
	t.Setenv("BINDERY_CACHE_DIR", t.TempDir())
	t.Setenv("KCP_BINARY", "")
	archives = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		version := path.Base(path.Dir(req.URL.Path))
		archive, name := archiveOf(member, version), fmt.Sprintf("kcp_%s_%s_%s.tar.gz", version[1:], runtime.GOOS, runtime.GOARCH)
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

func TestManyAskAndOneDownloads(t *testing.T) {
	url, archives := mirror(t, "../../bin/kcp", nil)
	var group errgroup.Group
	var bars atomic.Int32
	for range 4 {
		group.Go(func() error {
			var progress strings.Builder
			binary, err := Release{"v0.30.1", url}.download(t.Context(), &progress)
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
	promise := func(size int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", strconv.Itoa(size)) }
	}
	for want, tamper := range map[string]http.HandlerFunc{
		"checksums say":     func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archiveOf("kcp", "other")) },
		"does not exist":    http.NotFound,
		"503":               func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"cut short":         promise(100),
		"larger than":       promise(maxArchiveSize + 1),
		"redirected":        func(w http.ResponseWriter, req *http.Request) { http.Redirect(w, req, req.URL.Path, http.StatusFound) },
		"no file named kcp": nil,
	} {
		url, _ := mirror(t, "README.md", tamper)
		if _, err := (Release{"v0.30.1", url}).download(t.Context(), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
		if left, _ := fs.Glob(os.DirFS(os.Getenv("BINDERY_CACHE_DIR")), "*/kcp*"); len(left) > 0 {
			t.Errorf("%s: %v is left", want, left)
		}
	}
}

func TestWhichKCPAFolderGets(t *testing.T) {
	const build = `if [ "$1" = env ]; then echo "$FAKE_GO"; exit; fi; while [ "$1" != -o ]; do shift; done; printf built >"$2"`
	own := filepath.Join(t.TempDir(), "own")
	if err := os.WriteFile(own, []byte("own"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ why, asked, had, toolchain, override, want string }{
		{"new, with Go", "", "", "go1.26.3 local", "", "built v0.26.0"},
		{"an old Go fetches a new one", "", "", "go1.22.0 auto", "", "built v0.26.0"},
		{"an old Go that does not", "", "", "go1.19.8", "", DefaultRelease + " " + DefaultRelease},
		{"new, without Go", "", "", "", "", DefaultRelease + " " + DefaultRelease},
		{"Go has come since", "", "v0.30.0", "go1.26.3 local", "", "v0.30.0 v0.30.0"},
		{"Go has gone since", "", "v0.26.0", "", "", "v0.26.0 v0.26.0"},
		{"the variable beats the folder", "", "v0.30.0", "", own, "own KCP_BINARY"},
		{"the variable has gone since", "", "KCP_BINARY", "go1.26.3 local", "", "of unknown version"},
		{"the flag follows the variable", "v0.31.0", "KCP_BINARY", "", "", "v0.31.0 v0.31.0"},
		{"the flag beats the variable", "v0.31.0", "v0.30.0", "", own, "v0.31.0 v0.31.0"},
		{"no way back", "v0.29.0", "v0.30.0", "", "", "the data of kcp v0.30.0"},
	} {
		url, _ := mirror(t, "bin/kcp", nil)
		t.Setenv("KCP_BINARY", c.override)
		t.Setenv("FAKE_GO", c.toolchain)
		if t.Setenv("PATH", t.TempDir()); c.toolchain != "" {
			t.Setenv("PATH", filepath.Dir(script(t, "go", build)))
		}
		binary, version, err := Release{c.asked, url}.binary(t.Context(), c.had, io.Discard)
		text, _ := os.ReadFile(binary) // There is none after an error.
		if got := fmt.Sprintf("%s %s %v", text, version, err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.why, got, c.want)
		}
	}
}

func TestReleaseFlags(t *testing.T) {
	for given, valid := range map[Release]bool{
		{"", OfficialMirror}: true, {"0.32.3", "http://127.0.0.1:1/x/"}: true, {"v0.33.0-rc.1", OfficialMirror}: true,
		{"v0.25.0", OfficialMirror}: false, {"latest", OfficialMirror}: false, {"v0.32", OfficialMirror}: false, {"v0.32.3/../x", OfficialMirror}: false,
		{"", "http://mirror.example.com"}: false, {"", ""}: false,
	} {
		if err := given.Check(); (err == nil) != valid || valid && given.Version != "" && given.Version[0] != 'v' {
			t.Errorf("%v: got %v", given, err)
		}
	}
}

func TestNeededGoIsThatOfThePin(t *testing.T) {
	files, _, err := kcpPin.cacheEntry()
	if want := "\ngo " + strings.TrimPrefix(minGoVersion, "go") + "\n"; err != nil || !bytes.Contains(files["go.mod"], []byte(want)) {
		t.Errorf("kcp.mod lacks %q: %v", want, err)
	}
}

func TestStoredStateStaysReadable(t *testing.T) {
	dir := t.TempDir()
	ports, err := FreePorts(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "state.json"), fmt.Appendf(nil, `{"format":1,"port":%d,"token":"T","kcp":"v0.26.0"}`, ports[0]), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := loadState(t.Context(), dir); got != (state{1, ports[0], "T", "v0.26.0"}) {
		t.Errorf("got %v, %v", got, err)
	}
}
