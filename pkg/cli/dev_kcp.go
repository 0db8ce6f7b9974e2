package cli

import (
	"context"

	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// startKCP starts the kcp of "dev", or takes over the one that --keep-kcp has left running in dir.
func (a *app) startKCP(ctx context.Context, o *devOptions, dir string) (*launcher.KCP, error) {
	if launcher.IsRunning(dir) {
		a.printf("Using the kcp that runs in %s. To start another one, run \"dev --stop-kcp\" first", dir)
	} else {
		a.printf("Starting kcp in %s", dir)
	}
	return launcher.StartKCP(ctx, launcher.Options{Dir: dir, Release: &o.release, Progress: a.stderr, Port: o.port, Detach: o.keepKCP})
}

// stopOrKeepKCP stops kcp, unless --keep-kcp is set.
func (a *app) stopOrKeepKCP(kcp *launcher.KCP, o *devOptions, dir string) {
	if !o.keepKCP || !launcher.IsRunning(dir) {
		kcp.Stop(devServerGrace)
		return
	}
	a.printf("kcp is still running, as process %d. Stop it before you move or delete its folder:\n%s dev --dir %s --stop-kcp",
		kcp.PID(), terminal.ShellWord(programPath()), terminal.ShellWord(dir))
}

func (a *app) stopKeptKCP(dir string) error {
	if !launcher.IsRunning(dir) {
		a.printf("No kcp has been left running in %s", dir)
		return nil
	}
	if err := launcher.StopDetached(dir, devServerGrace); err != nil {
		return err
	}
	a.printf("Stopped the kcp in %s", dir)
	return nil
}
