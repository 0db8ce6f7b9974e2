// Install creates symbolic links to the server binaries that the tests use, and builds those first if
// necessary. The Makefile runs it. Each argument is the path of a link, and ends in kcp, kube-apiserver or etcd.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/bindery-kcp/bindery/internal/launcher"
)

func main() {
	if err := install(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func install(links []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	for _, link := range links {
		binary, err := findBinary(ctx, filepath.Base(link))
		if err != nil {
			return err
		}
		if err := ensureLink(binary, link); err != nil {
			return err
		}
	}
	return nil
}

func findBinary(ctx context.Context, name string) (string, error) {
	switch name {
	case "kcp":
		return launcher.KCPBinary(ctx, os.Stderr)
	case "kube-apiserver":
		apiserver, _, err := launcher.KubernetesBinaries(ctx, os.Stderr)
		return apiserver, err
	case "etcd":
		_, etcd, err := launcher.KubernetesBinaries(ctx, os.Stderr)
		return etcd, err
	default:
		return "", errors.New("usage: install DIR/kcp|DIR/kube-apiserver|DIR/etcd")
	}
}

func ensureLink(binary, link string) error {
	// If KCP_BINARY names the link itself, replacing the link would lose the binary.
	if isSameFile(binary, link) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(link), 0o750); err != nil {
		return err
	}
	_ = os.Remove(link) // If an old link cannot be removed, Symlink reports that.
	return os.Symlink(binary, link)
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
