package launcher

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// pidFile holds the process ID of a detached server, which keeps a lock on that file. So the ID is valid exactly
// while the file is locked, and another process that gets the same ID later is never signalled.
const pidFile = "kcp.pid"

const exitPollInterval = 100 * time.Millisecond

// IsRunning reports whether a detached server runs in dir.
func IsRunning(dir string) bool {
	lock := flock.New(filepath.Join(dir, pidFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	isFree, err := lock.TryRLock()
	return err == nil && !isFree
}

// StopDetached stops the detached server in dir, and kills it after grace. It refuses one that another process is using.
func StopDetached(dir string, grace time.Duration) error {
	lock, err := lockDir(dir)
	if err != nil {
		return fmt.Errorf("kcp is not stopped, because %w", err)
	}
	defer lock.Close()
	process, err := findDetached(dir, func() {})
	if err != nil {
		return err
	}
	process.Stop(grace)
	return nil
}

// startDetached is StartProcess for a server that outlives this process.
func (o Options) startDetached(cmd *exec.Cmd, logPath string) (*Process, error) {
	file, err := os.OpenFile(filepath.Join(o.Dir, pidFile), os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	// The lock stays for as long as the server has its inherited copy of the file open.
	defer file.Close()
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return nil, err
	}
	cmd.ExtraFiles = []*os.File{file}
	// In its own session, the server also outlives the terminal.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := startWithLog(cmd, logPath); err != nil {
		return nil, err
	}

	process := followChild(cmd, logPath, func() {})
	if _, err := file.WriteString(strconv.Itoa(process.pid)); err != nil {
		process.Stop(0)
		return nil, err
	}
	return process, nil
}

// takeOver returns the detached server in Dir. Without Detach, it ends with this process.
func (o Options) takeOver(s state) (*Process, error) {
	var wanted string
	if os.Getenv(kcpPin.overrideEnv) != "" {
		wanted = kcpPin.overrideEnv
	}
	if o.Release != nil {
		wanted = cmp.Or(o.Release.Version, wanted)
	}
	if wanted != "" && wanted != s.KCP {
		return nil, fmt.Errorf("another kcp than that of %s still runs in %s; stop it with \"dev --stop-kcp\" first", wanted, o.Dir)
	}
	if o.Detach {
		return findDetached(o.Dir, func() {})
	}
	pid, err := readPID(o.Dir)
	if err != nil {
		return nil, err
	}
	cancelWatchdog, err := startWatchdog(killGroup, strconv.Itoa(pid))
	if err != nil {
		return nil, err
	}
	return findDetached(o.Dir, cancelWatchdog)
}

// findDetached returns the Process of a server that is no child of this process.
func findDetached(dir string, afterExit func()) (*Process, error) {
	pid, err := readPID(dir)
	if err != nil {
		return nil, err
	}
	p := &Process{pid: pid, logPath: filepath.Join(dir, logFile), exited: make(chan struct{}), exitStatus: "status unknown"}
	go func() {
		for IsRunning(dir) {
			time.Sleep(exitPollInterval)
		}
		afterExit()
		close(p.exited)
	}()
	return p, nil
}

func readPID(dir string) (int, error) {
	path := filepath.Join(dir, pidFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	// The groups 0 and 1 stand for many processes.
	pid, err := strconv.Atoi(string(text))
	if err != nil || pid <= 1 {
		return 0, fmt.Errorf("%s is damaged; find the kcp process with ps, and stop it", path)
	}
	return pid, nil
}
