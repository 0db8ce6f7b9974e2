package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	neturl "net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Options say how to run a kcp.
type Options struct {
	// Dir holds the data. A second start on it carries on, at the same address.
	Dir string
	// Release, if set, lets kcp be downloaded. Without it, the binary is that of KCPBinary.
	Release *Release
	// Progress is told about a build or a download.
	Progress io.Writer
	// Disposable turns off fsync, for data that need not survive a power cut.
	Disposable bool
	// Timeout bounds the wait for readiness. Default: 5 minutes.
	Timeout time.Duration

	shard *shardOptions
}

// KCP is a running kcp server on loopback.
type KCP struct {
	*Process
	// Admin reaches the root workspace, and stays valid across restarts.
	Admin *rest.Config
	lock  *flock.Flock
}

// StartKCP starts a kcp and returns once its root workspace can be used.
func StartKCP(ctx context.Context, opts Options) (*KCP, error) {
	if err := os.MkdirAll(opts.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot keep data in %s: %w; choose another folder", opts.Dir, err)
	}
	k := &KCP{lock: flock.New(filepath.Join(opts.Dir, "lock"))}
	if locked, err := k.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("cannot keep data in %s: %w; choose another folder", opts.Dir, err)
	} else if !locked {
		return nil, fmt.Errorf("%s is in use by another process; stop that one, or choose another folder", opts.Dir)
	}
	if err := k.start(ctx, opts); err != nil {
		k.Stop(0)
		return nil, err
	}
	return k, nil
}

// Stop ends the server, by force after grace. Its data stays usable either way.
func (k *KCP) Stop(grace time.Duration) {
	if k.Process != nil {
		k.Process.Stop(grace)
	}
	_ = k.lock.Close() // The lock also goes with this process.
}

func (k *KCP) start(ctx context.Context, opts Options) error {
	s, err := loadState(ctx, opts.Dir)
	if err != nil {
		return err
	}
	binary, err := opts.binary(ctx, s)
	if err != nil {
		return err
	}
	etcd, err := FreePorts(ctx, 2)
	if err != nil {
		return err
	}
	tokens := filepath.Join(opts.Dir, "tokens.csv")
	users, ready := s.Token+",admin,admin,system:kcp:admin\n", listsWorkspaces
	root, url := filepath.Join(opts.Dir, "kcp"), "https://"+loopback(s.Port)
	authority, args := filepath.Join(root, "apiserver.crt"), []string(nil)
	// Later, a webhook or a quota of the user's may refuse workspaces.
	if _, err := os.Stat(root); err != nil {
		ready = admitsWorkspaces
	}
	if opts.shard != nil {
		users, ready, authority, args = users+opts.shard.users, min(ready, opts.shard.ready), opts.shard.authority, opts.shard.args
	}
	clients := filepath.Join(opts.Dir, "users-ca.crt")
	if err := errors.Join(os.WriteFile(tokens, []byte(users), 0o600), writeUsersAuthority(clients)); err != nil {
		return err
	}
	cmd := exec.Command(binary, "start", //nolint:noctx // The server outlives the context of its start.
		"--root-directory="+root,
		"--token-auth-file="+tokens,
		"--client-ca-file="+clients,
		"--bind-address=127.0.0.1",
		"--external-hostname=127.0.0.1",
		"--secure-port="+strconv.Itoa(s.Port),
		"--shard-base-url="+url,
		"--shard-external-url="+url,
		"--embedded-etcd-client-port="+strconv.Itoa(etcd[0]),
		"--embedded-etcd-peer-port="+strconv.Itoa(etcd[1]),
	)
	cmd.Args = append(cmd.Args, args...)
	cmd.Env = append(os.Environ(), "UNSAFE_E2E_HACK_DISABLE_ETCD_FSYNC="+strconv.FormatBool(opts.Disposable))
	log := filepath.Join(opts.Dir, "kcp.log")
	_ = os.Rename(log, log+".previous") // There is none at the first start.
	if k.Process, err = StartProcess(cmd, log); err != nil {
		return fmt.Errorf("starting %s: %w", binary, err)
	}
	k.Admin = &rest.Config{Host: url + "/clusters/root", BearerToken: s.Token, QPS: -1}
	if opts.Timeout == 0 {
		opts.Timeout = 5 * time.Minute
	}
	return k.await(ctx, opts.Timeout, func(ctx context.Context) error {
		if k.Admin.CAData, err = os.ReadFile(authority); err != nil {
			return err
		}
		return probe(ctx, k.Admin, url, ready)
	})
}

// binary notes the version in the state before that kcp can touch the data.
func (o Options) binary(ctx context.Context, s state) (path string, err error) {
	if o.Release == nil {
		return KCPBinary(ctx, o.Progress)
	}
	if path, s.KCP, err = o.Release.binary(ctx, s.KCP, o.Progress); err != nil {
		return "", err
	}
	return path, s.save(filepath.Join(o.Dir, stateFile))
}

func (k *KCP) await(ctx context.Context, timeout time.Duration, ready func(context.Context) error) error {
	deadline := time.After(timeout)
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-k.Exited():
			return fmt.Errorf("kcp ended while starting (%s). The end of %s:\n%s", k.cmd.ProcessState, k.logPath, k.LogTail())
		case <-deadline:
			return fmt.Errorf("kcp is not ready after %s: %w. The end of %s:\n%s", timeout, err, k.logPath, k.LogTail())
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// WriteKubeconfig writes a kubeconfig with one context for each of the named
// configs, which must use tokens or certificates.
func WriteKubeconfig(path, current string, contexts map[string]*rest.Config) error {
	if contexts[current] == nil {
		return errors.New("the current context is not among the contexts")
	}
	file := clientcmdapi.NewConfig()
	file.CurrentContext = current
	for name, cfg := range contexts {
		file.Clusters[name] = &clientcmdapi.Cluster{Server: cfg.Host, CertificateAuthorityData: cfg.CAData}
		if cfg.Proxy != nil {
			if proxy, _ := cfg.Proxy(&http.Request{URL: &neturl.URL{}}); proxy != nil {
				file.Clusters[name].ProxyURL = proxy.String()
			}
		}
		file.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: cfg.BearerToken, ClientCertificateData: cfg.CertData, ClientKeyData: cfg.KeyData}
		file.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	}
	return clientcmd.WriteToFile(*file, path)
}
