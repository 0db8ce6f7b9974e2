package launcher

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
)

// ShardNames are the names of the two shards that PrepareShards prepares.
var ShardNames = [2]string{"root", "two"}

// shardOptions hold what a shard needs in addition to the settings of a single server.
type shardOptions struct {
	extraArgs []string
	// extraTokens are lines for the token file.
	extraTokens string
	caFile      string
	// lastStage is the last stage that the shard can reach. Only the root shard has the root workspace.
	lastStage stage
}

// PrepareShards writes the files for a kcp with two shards below dir, and returns the Options for each.
// The root shard, which comes first, must be started first.
//
// There is no front proxy or separate cache server. The shards share a serving certificate, a
// ServiceAccount key and their tokens, so that they trust each other.
func PrepareShards(ctx context.Context, dir string) ([2]Options, error) {
	var shards [2]Options
	ports, err := FreePorts(ctx, len(shards))
	if err != nil {
		return shards, err
	}
	if err := WriteCertificate(dir); err != nil {
		return shards, err
	}

	files := shardFiles{dir: dir, adminToken: rand.Text(), peerToken: rand.Text()}
	for i, name := range ShardNames {
		if err := files.write(name, ports[i]); err != nil {
			return shards, err
		}
		shards[i] = files.options(name)
	}
	return shards, nil
}

// shardFiles describes the directory that the shards share.
type shardFiles struct {
	dir        string
	adminToken string
	// peerToken is the token with which the shards call each other.
	peerToken string
}

func (f shardFiles) path(name string) string { return filepath.Join(f.dir, name) }

func (f shardFiles) kubeconfig(shard string) string { return f.path(shard + ".kubeconfig") }

// write writes a shard's state, and the kubeconfig with which the shards reach it.
func (f shardFiles) write(shard string, port int) error {
	s := state{Format: stateFormat, Port: port, Token: f.adminToken}
	if err := os.MkdirAll(f.path(shard), 0o700); err != nil {
		return err
	}
	if err := s.save(filepath.Join(f.path(shard), stateFile)); err != nil {
		return err
	}

	ca, err := os.ReadFile(f.path("ca.crt"))
	if err != nil {
		return err
	}
	peer := &rest.Config{Host: s.url(), BearerToken: f.peerToken, TLSClientConfig: rest.TLSClientConfig{CAData: ca}}
	// kcp looks for a context of this name.
	return WriteKubeconfig(f.kubeconfig(shard), "shard-base", map[string]*rest.Config{"shard-base": peer})
}

func (f shardFiles) options(shard string) Options {
	rootKubeconfig := f.kubeconfig(ShardNames[0])
	options := &shardOptions{
		extraTokens: f.peerToken + ",peer,peer,system:masters\n",
		caFile:      f.path("ca.crt"),
		lastStage:   stageAdmitsWorkspaces,
		extraArgs: []string{
			"--tls-cert-file=" + f.path("tls.crt"),
			"--tls-private-key-file=" + f.path("tls.key"),
			"--service-account-key-file=" + f.path("tls.key"),
			"--service-account-private-key-file=" + f.path("tls.key"),
			"--service-account-lookup=false",
			"--logical-cluster-admin-kubeconfig=" + rootKubeconfig,
			// The root shard stands in for a front proxy, through which newer shards write their URLs into endpoint slices.
			"--external-logical-cluster-admin-kubeconfig=" + rootKubeconfig,
		},
	}
	if shard != ShardNames[0] {
		options.lastStage = stageReadyz
		options.extraArgs = append(options.extraArgs,
			"--shard-name="+shard,
			"--root-shard-kubeconfig-file="+rootKubeconfig,
			"--cache-kubeconfig="+rootKubeconfig,
		)
	}
	return Options{Dir: f.path(shard), shard: options}
}
