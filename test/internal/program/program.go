// Package program runs the built binary, for tests.
package program

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
)

// Package is the program that is built, under the name "bindery". Only TestMain may change it.
var Package = "github.com/bindery-kcp/bindery/cmd/bindery"

var builtBinary = sync.OnceValues(func() (string, error) {
	dir, _, err := launcher.TempDir()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, "bindery")
	if out, err := exec.CommandContext(context.Background(), "go", "build", "-ldflags=-w", "-o", binary, Package).CombinedOutput(); err != nil {
		return "", errors.Join(err, errors.New(string(out)))
	}
	return binary, nil
})

var assignment = regexp.MustCompile(`^[A-Z_]+=`)

// Command takes variables before the arguments, as a shell does.
func Command(ctx context.Context, t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	binary, err := builtBinary()
	must(t, err)
	first := slices.IndexFunc(args, func(arg string) bool { return !assignment.MatchString(arg) })
	cmd := exec.CommandContext(ctx, binary, args[first:]...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+filepath.Join(t.TempDir(), "none"), "KUBERNETES_SERVICE_HOST=")
	cmd.Env = append(cmd.Env, args[:first]...)
	return cmd
}

// An Outcome is how a command has ended.
type Outcome struct {
	Code           int
	Stdout, Stderr string
}

// Run runs the built binary to its end.
func Run(t testing.TB, args ...string) Outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	return Finish(t, Command(ctx, t, args...))
}

// Finish runs any command to its end.
func Finish(t testing.TB, cmd *exec.Cmd) Outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return Outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// RunAs runs a command with some credentials, in their workspace.
func RunAs(t testing.TB, cfg *rest.Config, args ...string) Outcome {
	t.Helper()
	return Run(t, append(args, "--kubeconfig", kcptest.Kubeconfig(t, cfg))...)
}

// Is checks the exit code, and that the output has some parts.
func (o Outcome) Is(code int, parts ...string) error {
	if o.Code != code {
		return fmt.Errorf("exit code %d, want %d:\n%s%s", o.Code, code, o.Stdout, o.Stderr)
	}
	return Contains(o.Stdout+o.Stderr, parts...)
}

// A Daemon is a program that runs in the background.
type Daemon struct {
	*launcher.Process
	cmd *exec.Cmd
	log string
}

// Start runs the binary until the test ends.
func Start(t testing.TB, args ...string) *Daemon {
	t.Helper()
	return StartCommand(t, Command(context.Background(), t, args...))
}

// StartCommand runs any command, with all that it starts, until the test ends.
func StartCommand(t testing.TB, cmd *exec.Cmd) *Daemon {
	t.Helper()
	d := &Daemon{cmd: cmd, log: filepath.Join(t.TempDir(), "log")}
	var err error
	d.Process, err = launcher.StartProcess(d.cmd, d.log)
	must(t, err)
	t.Cleanup(func() {
		if d.Stop(0); t.Failed() {
			t.Logf("%v:\n%s", cmd.Args, d.LogTail())
		}
	})
	return d
}

// Output returns all that it has written.
func (d *Daemon) Output() string {
	text, _ := os.ReadFile(d.log) // A log that cannot be read shows nothing that a test waits for.
	return string(text)
}

// AwaitOutput waits until the output has some parts.
func (d *Daemon) AwaitOutput(t testing.TB, parts ...string) {
	t.Helper()
	kcptest.Eventually(t, func() error { return Contains(d.Output(), parts...) })
}

// PeakRSS returns the most memory that it has had resident, in bytes. It works only on Linux.
func (d *Daemon) PeakRSS(t testing.TB) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", d.cmd.Process.Pid))
	must(t, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes int
	_, err = fmt.Sscan(rest, &kilobytes)
	must(t, err)
	return kilobytes << 10
}

// Signal sends a signal, and returns the exit code.
func (d *Daemon) Signal(t testing.TB, signal syscall.Signal) int {
	t.Helper()
	d.Process.Signal(signal)
	kcptest.Eventually(t, func() error {
		select {
		case <-d.Exited():
			return nil
		default:
			return errors.New("it is still running")
		}
	})
	return d.cmd.ProcessState.ExitCode()
}

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress(t testing.TB) string {
	t.Helper()
	ports, err := launcher.FreePorts(t.Context(), 1)
	must(t, err)
	return fmt.Sprintf("127.0.0.1:%d", ports[0])
}

// Get returns the body, with an error unless the status is 200.
func Get(t testing.TB, address, path string) (string, error) {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return "", err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", path, resp.Status, body)
	}
	return string(body), err
}

// Contains returns an error that names the first part that text lacks.
func Contains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("want %q in: %s", part, text)
		}
	}
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
