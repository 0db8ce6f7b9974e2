package e2e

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

var builtBinary = sync.OnceValues(func() (string, error) {
	dir, _, err := launcher.TempDir()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, "bindery")
	if out, err := exec.CommandContext(context.Background(), "go", "build", "-o", binary, "../../cmd/bindery").CombinedOutput(); err != nil {
		return "", errors.Join(err, errors.New(string(out)))
	}
	return binary, nil
})

// command takes variables before the arguments, as a shell does.
func command(ctx context.Context, t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	binary, err := builtBinary()
	must(t, err)
	first := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "BINDERY_") })
	cmd := exec.CommandContext(ctx, binary, args[first:]...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+filepath.Join(t.TempDir(), "none"), "KUBERNETES_SERVICE_HOST=")
	cmd.Env = append(cmd.Env, args[:first]...)
	return cmd
}

type outcome struct {
	code           int
	stdout, stderr string
}

// bindery runs the built binary to its end.
func bindery(t *testing.T, args ...string) outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := command(ctx, t, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// runAs runs a command with some credentials, in their workspace.
func runAs(t *testing.T, cfg *rest.Config, args ...string) outcome {
	t.Helper()
	return bindery(t, append(args, "--kubeconfig", kcptest.Kubeconfig(t, cfg))...)
}

func (o outcome) is(code int, parts ...string) error {
	if o.code != code {
		return fmt.Errorf("exit code %d, want %d:\n%s%s", o.code, code, o.stdout, o.stderr)
	}
	return contains(o.stdout+o.stderr, parts...)
}

// A daemon is the built binary, running in the background.
type daemon struct {
	*launcher.Process
	cmd *exec.Cmd
	log string
}

func startDaemon(t *testing.T, args ...string) *daemon {
	t.Helper()
	d := &daemon{cmd: command(t.Context(), t, args...), log: filepath.Join(t.TempDir(), "log")}
	var err error
	d.Process, err = launcher.StartProcess(d.cmd, d.log)
	must(t, err)
	t.Cleanup(func() {
		if d.Stop(0); t.Failed() {
			t.Logf("bindery %v:\n%s", args, d.LogTail())
		}
	})
	return d
}

func (d *daemon) output() string {
	text, _ := os.ReadFile(d.log) // A log that cannot be read shows nothing that a test waits for.
	return string(text)
}

func (d *daemon) awaitOutput(t *testing.T, parts ...string) {
	t.Helper()
	kcptest.Eventually(t, func() error { return contains(d.output(), parts...) })
}

// signal sends a signal, and returns the exit code.
func (d *daemon) signal(t *testing.T, signal syscall.Signal) int {
	t.Helper()
	must(t, d.cmd.Process.Signal(signal))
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

func freeAddress(t *testing.T) string {
	t.Helper()
	ports, err := launcher.FreePorts(t.Context(), 1)
	must(t, err)
	return fmt.Sprintf("127.0.0.1:%d", ports[0])
}

// httpGet returns the body, with an error unless the status is 200.
func httpGet(t *testing.T, address, path string) (string, error) {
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
