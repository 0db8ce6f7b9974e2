// Package manual runs the commands in the README, the guides and the tutorial as they are written, with a real kubectl.
package manual

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bindery-kcp/bindery/test/internal/program"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// blocks returns the shell commands of a page, or of the section under a heading.
func blocks(t *testing.T, page, heading string) (found []string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(program.Checkout(t), page))
	must(t, err)
	section := string(text)
	if heading != "" {
		_, section, _ = strings.Cut(section, "\n## "+heading+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
	}
	for _, match := range shellBlock.FindAllStringSubmatch(section, -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("%s has no commands under %q", page, heading)
	}
	return found
}

// A terminal is a folder, and the variables of the shells that start in it.
type terminal struct {
	t   *testing.T
	dir string
	env []string
}

func newTerminal(t *testing.T, dir string, env ...string) terminal {
	path := filepath.Dir(program.Tool(t, "kubectl")) + string(filepath.ListSeparator) + os.Getenv("PATH")
	return terminal{t, dir, append(env, "PWD="+dir, "PATH="+path, "KUBECONFIG="+filepath.Join(dir, "none"), "KUBECACHEDIR="+t.TempDir(), "KUBERC=off", "KUBERNETES_SERVICE_HOST=")}
}

func (term terminal) shell(ctx context.Context, blocks []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "bash", "-euxo", "pipefail", "-c", strings.Join(blocks, "\n"))
	cmd.Dir, cmd.Env, cmd.WaitDelay = term.dir, append(os.Environ(), term.env...), time.Second
	return cmd
}

// run fails the test if any command fails.
func (term terminal) run(blocks ...string) program.Outcome {
	term.t.Helper()
	ctx, cancel := context.WithTimeout(term.t.Context(), 15*time.Minute)
	defer cancel()
	outcome := program.Finish(term.t, term.shell(ctx, blocks))
	must(term.t, outcome.Is(0))
	return outcome
}

const tourStart, tourEnd = "In another terminal, try:\n", "\nCtrl-C stops it."

// serve runs commands that end in "dev", and returns its tour.
func (term terminal) serve(blocks ...string) (d *program.Daemon, tour string) {
	term.t.Helper()
	d = program.StartCommand(term.t, term.shell(context.Background(), blocks))
	// It may have to build first, so this is more patient than other waits.
	for deadline := time.After(15 * time.Minute); !strings.Contains(d.Output(), tourEnd); {
		select {
		case <-d.Exited():
			term.t.Fatal("it has ended")
		case <-deadline:
			term.t.Fatal("it is not ready")
		case <-time.After(100 * time.Millisecond):
		}
	}
	must(term.t, program.Contains(d.Output(), "\nReady"))
	_, tour, _ = strings.Cut(d.Output(), tourStart)
	tour, _, _ = strings.Cut(tour, tourEnd)
	return d, tour
}
