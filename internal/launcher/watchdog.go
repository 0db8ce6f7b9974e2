package launcher

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/bindery-kcp/bindery/internal/terminal"
)

// startWatchdog starts a shell that runs script, with arg as $1, once this process has exited. The shell
// reads from a pipe that only this process holds open. So it also fires after a panic or SIGKILL, on macOS
// as on Linux. cancel makes the shell exit without running the script.
func startWatchdog(script, arg string) (cancel func(), err error) {
	program := "read -r _ || { " + script + "; }"
	cmd := exec.Command("/bin/sh", "-c", program, "bindery-watchdog", arg) //nolint:noctx // It must outlive every context.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting a watchdog: %w", err)
	}

	// This goroutine also keeps the pipe reachable. If it were garbage-collected, the script would run.
	done := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(done)
	}()
	return func() {
		_, _ = io.WriteString(pipe, "\n")
		<-done
	}, nil
}

// TempDir creates a temporary directory. It is removed when remove is called, or else when this process
// exits, however that happens.
func TempDir() (dir string, remove func(), err error) {
	dir, err = os.MkdirTemp("", "bindery-")
	if err != nil {
		return "", nil, err
	}
	// The sleep lets a server that is killed at the same moment stop writing.
	cancelWatchdog, err := startWatchdog(`sleep 1; rm -rf -- "$1"`, dir)
	if err != nil {
		_ = os.Remove(dir)
		return "", nil, err
	}
	return dir, func() {
		cancelWatchdog()
		_ = os.RemoveAll(dir)
	}, nil
}

// watchdogScript becomes the given binary, and leaves a loop behind that kills it once its parent has exited.
const watchdogScript = `#!/bin/sh
(while kill -0 $$; do kill -0 $PPID || kill -KILL $$; sleep 0.5; done) >/dev/null 2>&1 </dev/null &
exec %s "$@"
`

// WriteWatchdogScript writes a script into dir that runs binary, and kills it once the script's parent has
// exited. It is for servers that envtest starts, because envtest does not reveal their process IDs.
func WriteWatchdogScript(dir, binary string) (script string, err error) {
	script = filepath.Join(dir, "run-"+filepath.Base(binary))

	// A child that is forked now would inherit the open file, and running the script would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return script, os.WriteFile(script, fmt.Appendf(nil, watchdogScript, terminal.ShellWord(binary)), 0o700)
}
