// Install links the kcp that tests and "bindery dev" use to the given path, and builds it first if need be.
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
	if len(args) != 1 {
		return errors.New("usage: install PATH")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	binary, err := launcher.KCPBinary(ctx, os.Stderr)
	if err != nil {
		return err
	}
	link := args[0]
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
