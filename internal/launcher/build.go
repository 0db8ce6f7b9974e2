package launcher

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"
)

// pins holds the go.mod and go.sum from which each server is built. They have other names, because a
// directory with a go.mod is left out of the module that importers download.
//
//go:embed pins
var pins embed.FS

// A pin is a server at a fixed version that can be built from Go modules.
type pin struct {
	name    string
	version string
	// module selects the files pins/<module>.mod and pins/<module>.sum.
	module string
	// pkg is the import path of the server's main package.
	pkg     string
	ldflags string
	// overrideEnv is the environment variable with which the user can supply a binary instead.
	overrideEnv string
}

var (
	kcpPin = pin{
		name:        "kcp",
		version:     BuiltInKCP,
		module:      "kcp",
		pkg:         "github.com/kcp-dev/kcp/cmd/kcp",
		ldflags:     versionFlags("v1.31.0+kcp-"+BuiltInKCP, "31"),
		overrideEnv: "KCP_BINARY",
	}
	apiserverPin = pin{
		name:        "kube-apiserver",
		version:     "v1.36.3",
		module:      "kubernetes",
		pkg:         "k8s.io/kubernetes/cmd/kube-apiserver",
		ldflags:     versionFlags("v1.36.3", "36"),
		overrideEnv: "KUBEBUILDER_ASSETS",
	}
	etcdPin = pin{
		name:        "etcd",
		version:     "v3.6.8",
		module:      "kubernetes",
		pkg:         "go.etcd.io/etcd/server/v3",
		overrideEnv: "KUBEBUILDER_ASSETS",
	}
)

// versionFlags returns linker flags that set the version, which an API server parses when it starts.
func versionFlags(version, minor string) string {
	const prefix = " -X k8s.io/component-base/version."
	return prefix + "gitVersion=" + version + prefix + "gitMajor=1" + prefix + "gitMinor=" + minor
}

// KCPBinary returns the path of the kcp to run. That is KCP_BINARY if it is set, and otherwise the pinned
// version, which is built into the cache on first use. If several processes call it at once, one builds.
func KCPBinary(ctx context.Context, progress io.Writer) (string, error) {
	given := os.Getenv(kcpPin.overrideEnv)
	if given == "" {
		return kcpPin.binary(ctx, progress)
	}
	path, err := exec.LookPath(given)
	if err != nil {
		return "", fmt.Errorf("KCP_BINARY: %w; point it at a kcp binary, or unset it to use the built-in kcp %s",
			err, kcpPin.version)
	}
	return filepath.Abs(path)
}

// KubernetesBinaries returns the paths of kube-apiserver and etcd. They are taken from the directory in
// KUBEBUILDER_ASSETS if that is set, and are otherwise built as KCPBinary builds kcp.
func KubernetesBinaries(ctx context.Context, progress io.Writer) (apiserver, etcd string, err error) {
	apiserver, err = kubernetesBinary(ctx, apiserverPin, progress)
	if err != nil {
		return "", "", err
	}
	etcd, err = kubernetesBinary(ctx, etcdPin, progress)
	if err != nil {
		return "", "", err
	}
	return apiserver, etcd, nil
}

func kubernetesBinary(ctx context.Context, p pin, progress io.Writer) (string, error) {
	dir := os.Getenv(p.overrideEnv)
	if dir == "" {
		return p.binary(ctx, progress)
	}
	path, err := exec.LookPath(filepath.Join(dir, p.name))
	if err != nil {
		return "", fmt.Errorf(
			"KUBEBUILDER_ASSETS: %w; point it at a folder with kube-apiserver and etcd, or unset it to build them", err)
	}
	return path, nil
}

// cacheEntry returns the content of the server's go.mod and go.sum, and the path of its binary in the cache.
// The path has a hash of the build's inputs, so that a changed pin is built again.
func (p pin) cacheEntry() (moduleFiles map[string][]byte, binary string, _ error) {
	mod, errMod := pins.ReadFile("pins/" + p.module + ".mod")
	sum, errSum := pins.ReadFile("pins/" + p.module + ".sum")
	cache, errCache := CacheDir()
	if err := errors.Join(errMod, errSum, errCache); err != nil {
		return nil, "", err
	}

	digest := sha256.Sum256(fmt.Append(nil, string(mod), string(sum), p.ldflags))
	dir := fmt.Sprintf("%s-%s-%s-%s-%x", p.name, p.version, runtime.GOOS, runtime.GOARCH, digest[:4])
	return map[string][]byte{"go.mod": mod, "go.sum": sum}, filepath.Join(cache, dir, p.name), nil
}

func (p pin) isBuilt() bool {
	_, binary, err := p.cacheEntry()
	return err == nil && exists(binary)
}

// binary returns the path of the server's binary in the cache, and builds it first if it is missing.
func (p pin) binary(ctx context.Context, progress io.Writer) (string, error) {
	moduleFiles, binary, err := p.cacheEntry()
	if err != nil || exists(binary) {
		return binary, err
	}

	dir := filepath.Dir(binary)
	stopProgress := p.showProgress(progress, dir)
	defer stopProgress()

	return binary, createOnce(ctx, binary, func(tempFile string) error {
		for name, content := range moduleFiles {
			if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
				return err
			}
		}
		return p.build(ctx, dir, tempFile)
	})
}

func (p pin) build(ctx context.Context, moduleDir, output string) error {
	cmd := exec.CommandContext(ctx, "go", "build", "-mod=readonly", "-buildvcs=false", "-trimpath",
		"-ldflags=-s -w"+p.ldflags, "-o", output, p.pkg)
	cmd.Dir = moduleDir
	// The caller's own build settings, such as -race or a go.work, must not apply to the server.
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-mod=readonly",
		"GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
	cmd.WaitDelay = time.Second

	out, err := cmd.CombinedOutput()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("building %s needs the go command; install Go, or set %s", p.name, p.overrideEnv)
	case err != nil:
		return fmt.Errorf("building %s %s: %w; set %s to use one that is built already\n%s",
			p.name, p.version, err, p.overrideEnv, lastLines(string(out), 20))
	default:
		return nil
	}
}

// showProgress announces a build, and prints a line every 15 seconds until stop is called.
func (p pin) showProgress(w io.Writer, dir string) (stop func()) {
	fmt.Fprintf(w, "Building %s %s into %s. This happens once, and can take several minutes.\n", p.name, p.version, dir)

	quit := make(chan struct{})
	var printing sync.WaitGroup
	printing.Go(func() {
		start := time.Now()
		ticker := time.NewTicker(15 * time.Second)
		defer ticker.Stop()
		for {
			select {
			case <-quit:
				return
			case <-ticker.C:
				fmt.Fprintf(w, "  still building %s (%s)\n", p.name, time.Since(start).Round(time.Second))
			}
		}
	})
	return func() {
		close(quit)
		printing.Wait()
	}
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
