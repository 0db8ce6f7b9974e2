package launcher

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
)

// ShardNames are those of the two shards that PrepareShards prepares.
var ShardNames = [2]string{"root", "two"}

type shardOptions struct {
	args             []string
	users, authority string
	// ready is the most that the shard reaches.
	ready stage
}

// PrepareShards prepares two shards below dir that trust each other, without a front
// proxy or a cache server. The first must be started first.
func PrepareShards(ctx context.Context, dir string) (shards [2]Options, _ error) {
	ports, err := FreePorts(ctx, 2)
	if err := errors.Join(err, WriteCertificate(dir)); err != nil {
		return shards, err
	}
	file := func(name string) string { return filepath.Join(dir, name) }
	authority, err := os.ReadFile(file("ca.crt"))
	admin, peer, errs := rand.Text(), rand.Text(), []error{err}
	for i, name := range ShardNames {
		base := &rest.Config{Host: "https://" + loopback(ports[i]), BearerToken: peer, TLSClientConfig: rest.TLSClientConfig{CAData: authority}}
		shards[i] = Options{Dir: file(name), shard: &shardOptions{
			users: peer + ",peer,peer,system:masters\n", authority: file("ca.crt"), ready: [...]stage{admitsWorkspaces, answers}[i],
			args: []string{
				"--tls-cert-file=" + file("tls.crt"), "--tls-private-key-file=" + file("tls.key"),
				"--service-account-key-file=" + file("tls.key"), "--service-account-private-key-file=" + file("tls.key"), "--service-account-lookup=false",
				"--logical-cluster-admin-kubeconfig=" + file(ShardNames[0]+".kubeconfig"),
				// This stands in for a front proxy. Newer shards write their URLs into endpoint slices through it.
				"--external-logical-cluster-admin-kubeconfig=" + file(ShardNames[0]+".kubeconfig"),
			},
		}}
		errs = append(errs,
			WriteKubeconfig(file(name+".kubeconfig"), "shard-base", map[string]*rest.Config{"shard-base": base}),
			os.MkdirAll(file(name), 0o700),
			state{Format: stateFormat, Port: ports[i], Token: admin}.save(filepath.Join(file(name), stateFile)),
		)
	}
	root := file(ShardNames[0] + ".kubeconfig")
	shards[1].shard.args = append(shards[1].shard.args, "--shard-name="+ShardNames[1], "--root-shard-kubeconfig-file="+root, "--cache-kubeconfig="+root)
	return shards, errors.Join(errs...)
}
