// Package launcher builds and runs the real servers behind "bindery dev" and
// package kcptest. It does not import testing, so a binary may link it.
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
	"time"
)

// The module files are not named go.mod and go.sum, because a folder with a
// go.mod is left out of the module that importers download.
//
//go:embed pins
var pins embed.FS

// A pin is a program that is built from the module files pins/<module>.mod and .sum.
type pin struct {
	name, version string
	module        string
	pkg           string
	ldflags       string
	override      string // the variable that names a ready-made binary
}

var kcpPin = pin{
	name: "kcp", version: BuiltInKCP, module: "kcp",
	pkg:      "github.com/kcp-dev/kcp/cmd/kcp",
	ldflags:  versionFlags("v1.31.0+kcp-"+BuiltInKCP, "31"),
	override: "KCP_BINARY",
}

var (
	apiserverPin = pin{
		name: "kube-apiserver", version: "v1.36.3", module: "kubernetes",
		pkg: "k8s.io/kubernetes/cmd/kube-apiserver", ldflags: versionFlags("v1.36.3", "36"), override: "KUBEBUILDER_ASSETS",
	}
	etcdPin = pin{name: "etcd", version: "v3.6.8", module: "kubernetes", pkg: "go.etcd.io/etcd/server/v3", override: "KUBEBUILDER_ASSETS"}
)

// versionFlags stamps the version that an API server parses at start.
func versionFlags(version, minor string) string {
	const prefix = " -X k8s.io/component-base/version."
	return prefix + "gitVersion=" + version + prefix + "gitMajor=1" + prefix + "gitMinor=" + minor
}

// KCPBinary returns the path of the kcp to run: KCP_BINARY if that is set, and
// otherwise the pinned release, which it builds into the user's cache on first
// use. Any number of processes may ask at once; one of them builds.
func KCPBinary(ctx context.Context, progress io.Writer) (string, error) {
	given := os.Getenv(kcpPin.override)
	if given == "" {
		return kcpPin.binary(ctx, progress)
	}
	path, err := exec.LookPath(given)
	if err != nil {
		return "", fmt.Errorf("KCP_BINARY: %w; point it at a kcp binary, or unset it to use the built-in kcp %s", err, kcpPin.version)
	}
	return filepath.Abs(path)
}

// KubernetesBinaries is KCPBinary for kube-apiserver and etcd, which KUBEBUILDER_ASSETS may name the folder of.
func KubernetesBinaries(ctx context.Context, progress io.Writer) (apiserver, etcd string, err error) {
	dir := os.Getenv(apiserverPin.override)
	if dir == "" {
		if apiserver, err = apiserverPin.binary(ctx, progress); err == nil {
			etcd, err = etcdPin.binary(ctx, progress)
		}
		return apiserver, etcd, err
	}
	if apiserver, err = exec.LookPath(filepath.Join(dir, apiserverPin.name)); err == nil {
		etcd, err = exec.LookPath(filepath.Join(dir, etcdPin.name))
	}
	if err != nil {
		err = fmt.Errorf("KUBEBUILDER_ASSETS: %w; point it at a folder with kube-apiserver and etcd, or unset it to build them", err)
	}
	return apiserver, etcd, err
}

// place returns the module files by their names, and where the binary belongs in the cache.
func (p pin) place() (files map[string][]byte, binary string, _ error) {
	mod, errMod := pins.ReadFile("pins/" + p.module + ".mod")
	sum, errSum := pins.ReadFile("pins/" + p.module + ".sum")
	cache, errCache := CacheDir()
	digest := sha256.Sum256(fmt.Append(nil, string(mod), string(sum), p.ldflags))
	dir := fmt.Sprintf("%s-%s-%s-%s-%x", p.name, p.version, runtime.GOOS, runtime.GOARCH, digest[:4])
	return map[string][]byte{"go.mod": mod, "go.sum": sum}, filepath.Join(cache, dir, p.name), errors.Join(errMod, errSum, errCache)
}

func (p pin) built() bool {
	_, binary, err := p.place()
	return err == nil && exists(binary)
}

func (p pin) binary(ctx context.Context, progress io.Writer) (string, error) {
	files, binary, err := p.place()
	if err != nil || exists(binary) {
		return binary, err
	}
	dir := filepath.Dir(binary)
	defer p.showProgress(progress, dir)()
	return binary, once(ctx, binary, func(partial string) error {
		for name, content := range files {
			if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
				return err
			}
		}
		return p.build(ctx, dir, partial)
	})
}

func (p pin) build(ctx context.Context, dir, binary string) error {
	cmd := exec.CommandContext(ctx, "go", "build", "-mod=readonly", "-buildvcs=false", "-trimpath",
		"-ldflags=-s -w"+p.ldflags, "-o", binary, p.pkg)
	cmd.Dir = dir
	// The caller's own build settings, such as -race or a go.work, are not meant for the server.
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-mod=readonly",
		"GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("building %s needs the go command; install Go, or set %s", p.name, p.override)
	case err != nil:
		return fmt.Errorf("building %s %s: %w; set %s to use one that is built already\n%s",
			p.name, p.version, err, p.override, lastLines(string(out), 20))
	}
	return nil
}

func (p pin) showProgress(w io.Writer, dir string) (stop func()) {
	fmt.Fprintf(w, "Building %s %s into %s. This happens once, and can take several minutes.\n", p.name, p.version, dir)
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		began, tick := time.Now(), time.NewTicker(15*time.Second)
		defer tick.Stop()
		for {
			select {
			case <-quit:
				return
			case <-tick.C:
				fmt.Fprintf(w, "  still building %s (%s)\n", p.name, time.Since(began).Round(time.Second))
			}
		}
	}()
	return func() { close(quit); <-done }
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
