# Create an instance of the Blueprint named greetings
kubectl apply -f - <<EOF
apiVersion: demo.example.com/v1
kind: Greeting
metadata: {name: welcome}
spec: {who: Acme}
EOF
kubectl wait greeting/welcome --for=condition=Ready
kubectl get greetings,configmaps

# As the provider, roll out a new version in two waves. The console shows them under Rollouts
kubectl --kubeconfig {{kubeconfig}} --context provider patch blueprint greetings --type json --patch '[
  {"op": "add", "path": "/spec/version", "value": "1.0.1"},
  {"op": "add", "path": "/spec/resources/0/template/data/text", "value": "Hi, ${schema.spec.who}"},
  {"op": "add", "path": "/spec/rollout", "value": {"waves": [{"name": "first", "workspaces": ["root:tenant-a"]}, {"name": "rest"}]}}]'
{{program}} rollout status greetings --watch --kubeconfig {{kubeconfig}} --workspace root:provider
