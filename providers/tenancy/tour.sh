# Create a Tenant, and move into its workspace with the kubeconfig that it gets
kubectl apply -f - <<EOF
apiVersion: tenancy.bindery.dev/v1alpha1
kind: Tenant
metadata: {name: acme}
spec: {plan: standard}
EOF
kubectl wait tenant/acme --for=condition=Ready --timeout=2m
acme="$(dirname "$KUBECONFIG")/acme.kubeconfig"
kubectl get secret acme-kubeconfig -o jsonpath='{.data.kubeconfig}' | base64 -d > "$acme"
export KUBECONFIG="$acme"
