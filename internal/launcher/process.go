package launcher

import (
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// A Process is a child process that is killed when this process exits, however that happens.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// StartProcess starts cmd, and appends its output to the file at logPath.
func StartProcess(cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log

	// In its own process group, the child does not get Ctrl-C. The parent gets it, and stops things in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	cancelWatchdog, err := startWatchdog(`kill -s KILL -- "-$1"`, strconv.Itoa(cmd.Process.Pid))
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, err
	}

	p := &Process{cmd: cmd, logPath: logPath, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The outcome is in cmd.ProcessState.
		cancelWatchdog()
		close(p.exited)
	}()
	return p, nil
}

// Exited returns a channel that is closed once the process has exited.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Signal sends a signal to the whole process group, because the process can be a script that starts the server.
func (p *Process) Signal(signal syscall.Signal) {
	select {
	case <-p.exited:
	default:
		_ = syscall.Kill(-p.cmd.Process.Pid, signal) // This fails only if the process has just exited.
	}
}

// Stop sends SIGTERM, sends SIGKILL after grace, and waits until the process has exited.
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

// LogTail returns the last lines of the process's output.
func (p *Process) LogTail() string { return LogTail(p.logPath) }

// LogTail returns the last lines of a file for an error message, or the error in reading it.
func LogTail(path string) string {
	const (
		maxBytes = 16 << 10
		maxLines = 25
	)
	log, err := os.Open(path)
	if err != nil {
		return err.Error()
	}
	defer log.Close()

	_, _ = log.Seek(-maxBytes, io.SeekEnd) // This fails for a shorter file, which is then read from its start.
	tail, err := io.ReadAll(io.LimitReader(log, maxBytes))
	if err != nil {
		return err.Error()
	}
	return lastLines(string(tail), maxLines)
}
