package launcher

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
	"k8s.io/client-go/rest"
)

const (
	defaultStartTimeout = 5 * time.Minute
	logFile             = "kcp.log"
	probeInterval       = 250 * time.Millisecond
)

// Options configure a kcp server.
type Options struct {
	// Dir holds the server's data. A later start with the same Dir has the same data, address and credentials.
	Dir string
	// Release, if set, allows a kcp release to be downloaded. Otherwise the binary comes from KCPBinary.
	Release *Release
	// Progress receives messages about a build or a download.
	Progress io.Writer
	// Port is the server's port. By default, a new Dir gets a free one. The port of a Dir cannot change.
	Port int
	// Detach lets the server outlive this process. A later StartKCP with the same Dir takes it over.
	Detach bool
	// Disposable turns off fsync, for data that need not survive a power cut.
	Disposable bool
	// Timeout bounds the wait for readiness. Defaults to 5 minutes.
	Timeout time.Duration

	// shard is set by PrepareShards.
	shard *shardOptions
}

// KCP is a kcp server that is running on loopback.
type KCP struct {
	*Process
	// Admin has an administrator's credentials for the root workspace. They stay valid across restarts.
	Admin *rest.Config

	// lock keeps a second server out of the data directory.
	lock *flock.Flock
}

// StartKCP starts a kcp, and returns once its root workspace can be used.
func StartKCP(ctx context.Context, opts Options) (*KCP, error) {
	lock, err := lockDir(opts.Dir)
	if err != nil {
		return nil, err
	}
	k := &KCP{lock: lock}
	if err := k.start(ctx, opts); err != nil {
		k.Stop(0)
		return nil, err
	}
	return k, nil
}

// Stop stops the server, and kills it after grace. Its data stays usable either way.
func (k *KCP) Stop(grace time.Duration) {
	if k.Process != nil {
		k.Process.Stop(grace)
	}
	_ = k.lock.Close() // If this fails, the lock is released when this process exits.
}

func lockDir(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot keep data in %s: %w; choose another folder", dir, err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("cannot keep data in %s: %w; choose another folder", dir, err)
	}
	if !locked {
		return nil, fmt.Errorf("%s is in use by another process; stop that one, or choose another folder", dir)
	}
	return lock, nil
}

func (k *KCP) start(ctx context.Context, opts Options) error {
	s, err := loadState(ctx, opts.Dir, opts.Port)
	if err != nil {
		return err
	}
	// This depends on whether kcp's directory exists, so it comes before kcp starts.
	readyStage := opts.readyStage()
	if IsRunning(opts.Dir) {
		k.Process, err = opts.takeOver(s)
	} else {
		k.Process, err = opts.startProcess(ctx, s)
	}
	if err != nil {
		return err
	}

	k.Admin = &rest.Config{Host: s.url() + "/clusters/root", BearerToken: s.Token, QPS: -1}
	return k.waitUntilReady(ctx, cmp.Or(opts.Timeout, defaultStartTimeout), func(ctx context.Context) error {
		// At its first start, kcp writes this file.
		ca, err := os.ReadFile(opts.caFile())
		if err != nil {
			return err
		}
		k.Admin.CAData = ca
		return probe(ctx, k.Admin, s.url(), readyStage)
	})
}

func (o Options) startProcess(ctx context.Context, s state) (*Process, error) {
	if !isPortFree(ctx, s.Port) {
		return nil, fmt.Errorf("port %d, which the kcp in %s listens on, is in use; "+
			"stop the process that uses it, or use another folder", s.Port, o.Dir)
	}
	binary, err := o.binary(ctx, s)
	if err != nil {
		return nil, err
	}
	cmd, err := o.command(ctx, binary, s)
	if err != nil {
		return nil, err
	}

	log := filepath.Join(o.Dir, logFile)
	_ = os.Rename(log, log+".previous") // There is no log at the first start.
	start := StartProcess
	if o.Detach {
		start = o.startDetached
	}
	process, err := start(cmd, log)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", binary, err)
	}
	return process, nil
}

func (k *KCP) waitUntilReady(ctx context.Context, timeout time.Duration, checkReady func(context.Context) error) error {
	deadline := time.After(timeout)
	for {
		err := checkReady(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-k.Exited():
			return fmt.Errorf("kcp exited while starting (%s). The end of %s:\n%s", k.exitStatus, k.logPath, k.LogTail())
		case <-deadline:
			return fmt.Errorf("kcp is not ready after %s: %w. The end of %s:\n%s", timeout, err, k.logPath, k.LogTail())
		case <-time.After(probeInterval):
		}
	}
}

// binary returns the kcp to run. It records the version in the state before that kcp can write any data.
func (o Options) binary(ctx context.Context, s state) (string, error) {
	if o.Release == nil {
		return KCPBinary(ctx, o.Progress)
	}
	path, version, err := o.Release.binary(ctx, s.KCP, o.Progress)
	if err != nil {
		return "", err
	}
	s.KCP = version
	return path, s.save(filepath.Join(o.Dir, stateFile))
}

// command returns the command that starts kcp, and writes the files that its flags refer to.
func (o Options) command(ctx context.Context, binary string, s state) (*exec.Cmd, error) {
	etcdPorts, err := FreePorts(ctx, 2)
	if err != nil {
		return nil, err
	}

	tokenFile := filepath.Join(o.Dir, "tokens.csv")
	tokens := s.Token + ",admin,admin,system:kcp:admin\n"
	if o.shard != nil {
		tokens += o.shard.extraTokens
	}
	if err := os.WriteFile(tokenFile, []byte(tokens), 0o600); err != nil {
		return nil, err
	}
	clientCAFile := filepath.Join(o.Dir, "users-ca.crt")
	if err := writeClientCA(clientCAFile); err != nil {
		return nil, err
	}

	cmd := exec.Command(binary, "start", //nolint:noctx // The server outlives the context of its start.
		"--root-directory="+o.rootDirectory(),
		"--token-auth-file="+tokenFile,
		"--client-ca-file="+clientCAFile,
		"--bind-address=127.0.0.1",
		"--external-hostname=127.0.0.1",
		"--secure-port="+strconv.Itoa(s.Port),
		"--shard-base-url="+s.url(),
		"--shard-external-url="+s.url(),
		"--embedded-etcd-client-port="+strconv.Itoa(etcdPorts[0]),
		"--embedded-etcd-peer-port="+strconv.Itoa(etcdPorts[1]),
	)
	if o.shard != nil {
		cmd.Args = append(cmd.Args, o.shard.extraArgs...)
	}
	cmd.Env = append(os.Environ(), "UNSAFE_E2E_HACK_DISABLE_ETCD_FSYNC="+strconv.FormatBool(o.Disposable))
	return cmd, nil
}

// rootDirectory is the part of Dir that kcp itself writes.
func (o Options) rootDirectory() string { return filepath.Join(o.Dir, "kcp") }

// EtcdDir returns the directory in which the server's embedded etcd keeps all objects.
func (o Options) EtcdDir() string { return filepath.Join(o.rootDirectory(), "etcd-server") }

// caFile is the file with the CA of the server's certificate.
func (o Options) caFile() string {
	if o.shard != nil {
		return o.shard.caFile
	}
	return filepath.Join(o.rootDirectory(), "apiserver.crt")
}

// readyStage returns the stage that the server must reach. Only a new server has to admit a workspace,
// because on a used one, the user's own webhook or quota may refuse it.
func (o Options) readyStage() stage {
	want := stageAdmitsWorkspaces
	if exists(o.rootDirectory()) {
		want = stageListsWorkspaces
	}
	if o.shard != nil {
		return min(want, o.shard.lastStage)
	}
	return want
}
