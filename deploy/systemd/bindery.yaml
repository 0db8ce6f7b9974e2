# The keys are the flags of "bindery serve".
kubeconfig: /etc/bindery/kubeconfig
workspace: root:provider
leader-elect: true
# The host and port in this shard's endpoint URLs, as "bindery status" shows them. Leave it out to serve all shards.
shard: https://shard-1.example.com:6443
