package launcher

import (
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// A Process is a server that leads a process group.
type Process struct {
	pid     int
	logPath string
	exited  chan struct{}
	// exitStatus is set before exited is closed.
	exitStatus string
}

// StartProcess starts cmd, and appends its output to the file at logPath. The process is killed when this one
// exits, however that happens.
func StartProcess(cmd *exec.Cmd, logPath string) (*Process, error) {
	// In its own process group, the child does not get Ctrl-C. The parent gets it, and stops things in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := startWithLog(cmd, logPath); err != nil {
		return nil, err
	}
	cancelWatchdog, err := startWatchdog(killGroup, strconv.Itoa(cmd.Process.Pid))
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, err
	}
	return followChild(cmd, logPath, cancelWatchdog), nil
}

// killGroup is the watchdog's script for a Process.
const killGroup = `kill -s KILL -- "-$1"`

func startWithLog(cmd *exec.Cmd, logPath string) error {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log
	return cmd.Start()
}

// followChild returns the Process for a command that has been started.
func followChild(cmd *exec.Cmd, logPath string, afterExit func()) *Process {
	p := &Process{pid: cmd.Process.Pid, logPath: logPath, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The outcome is in cmd.ProcessState.
		p.exitStatus = cmd.ProcessState.String()
		afterExit()
		close(p.exited)
	}()
	return p
}

// PID returns the process ID.
func (p *Process) PID() int { return p.pid }

// Exited returns a channel that is closed once the process has exited.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Signal sends a signal to the whole process group, because the process can be a script that starts the server.
func (p *Process) Signal(signal syscall.Signal) {
	select {
	case <-p.exited:
	default:
		_ = syscall.Kill(-p.pid, signal) // This fails only if the process has just exited.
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
