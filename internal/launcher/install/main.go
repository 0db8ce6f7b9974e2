// Install links the servers that tests use to the given paths, each of which ends
// in kcp, kube-apiserver or etcd. It builds them first if need be.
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

func install(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	for _, path := range args {
		var binary string
		err := errors.New("usage: install DIR/kcp|DIR/kube-apiserver|DIR/etcd")
		switch filepath.Base(path) {
		case "kcp":
			binary, err = launcher.KCPBinary(ctx, os.Stderr)
		case "kube-apiserver":
			binary, _, err = launcher.KubernetesBinaries(ctx, os.Stderr)
		case "etcd":
			_, binary, err = launcher.KubernetesBinaries(ctx, os.Stderr)
		}
		if err == nil {
			err = place(binary, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func place(binary, link string) error {
	source, errSource := os.Stat(binary)
	if target, err := os.Stat(link); err == nil && errSource == nil && os.SameFile(source, target) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(link), 0o750); err != nil {
		return err
	}
	_ = os.Remove(link) // If it stays, Symlink says so.
	return os.Symlink(binary, link)
}
