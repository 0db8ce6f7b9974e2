package launcher

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/bindery-kcp/bindery/internal/terminal"
)

// A Process is a child that does not outlive its parent.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// StartProcess runs cmd with its output appended to the file at logPath.
func StartProcess(cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	// In a group of its own, Ctrl-C reaches only the parent, which stops things in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	dismiss, err := afterExit(`kill -s KILL -- "-$1"`, strconv.Itoa(cmd.Process.Pid))
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, err
	}
	p := &Process{cmd: cmd, logPath: logPath, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The outcome is in cmd.ProcessState.
		dismiss()
		close(p.exited)
	}()
	return p, nil
}

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Signal reaches the process and what it has started, as Ctrl-C does. It may be a script around a server.
func (p *Process) Signal(signal syscall.Signal) {
	select {
	case <-p.exited:
	default:
		_ = syscall.Kill(-p.cmd.Process.Pid, signal) // Fails only if it has just ended.
	}
}

// Stop asks the process to end, kills it after grace, and waits until it is gone.
func (p *Process) Stop(grace time.Duration) {
	if grace > 0 {
		p.Signal(syscall.SIGTERM)
		select {
		case <-p.exited:
		case <-time.After(grace):
		}
	}
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// LogTail returns the last lines that the process wrote.
func (p *Process) LogTail() string { return LogTail(p.logPath) }

// LogTail returns the last lines of a file.
func LogTail(path string) string {
	const window, lines = 16 << 10, 25
	log, err := os.Open(path)
	if err != nil {
		return err.Error()
	}
	defer log.Close()
	_, _ = log.Seek(-window, io.SeekEnd) // A shorter log is read from its start.
	tail, err := io.ReadAll(io.LimitReader(log, window))
	if err != nil {
		return err.Error()
	}
	return lastLines(string(tail), lines)
}

// TempDir makes a folder that is removed by the returned function, or else
// when this process ends, however it ends.
func TempDir() (dir string, remove func(), err error) {
	if dir, err = os.MkdirTemp("", "bindery-"); err != nil {
		return "", nil, err
	}
	// The pause lets a server that is killed at the same moment stop writing.
	dismiss, err := afterExit(`sleep 1; rm -rf -- "$1"`, dir)
	if err != nil {
		_ = os.Remove(dir)
		return "", nil, err
	}
	return dir, func() { dismiss(); _ = os.RemoveAll(dir) }, nil
}

// afterExit runs a shell script once this process has ended. The shell waits on
// a pipe that only this process holds, so it also fires after a panic or
// kill -9, on macOS as on Linux.
func afterExit(script, arg string) (dismiss func(), err error) {
	cmd := exec.Command("/bin/sh", "-c", "read -r _ || { "+script+"; }", "bindery-watchdog", arg) //nolint:noctx // It has to outlive every context.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting a watchdog: %w", err)
	}
	// The goroutine keeps the pipe reachable: collected, it would be closed, and the script would run.
	done := make(chan struct{})
	go func() { _ = cmd.Wait(); close(done) }()
	return func() { _, _ = io.WriteString(pipe, "\n"); <-done }, nil
}

// WriteWatchdogScript writes a script into dir that runs binary, and kills it once its parent has
// ended. It is for a library that starts a server and does not tell its process ID.
func WriteWatchdogScript(dir, binary string) (script string, err error) {
	script = filepath.Join(dir, "run-"+filepath.Base(binary))
	const text = `#!/bin/sh
(while kill -0 $$; do kill -0 $PPID || kill -KILL $$; sleep 0.5; done) >/dev/null 2>&1 </dev/null &
exec %s "$@"
`
	// A child that is forked while the script is open for writing would make it too busy to run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return script, os.WriteFile(script, fmt.Appendf(nil, text, terminal.ShellWord(binary)), 0o700)
}
