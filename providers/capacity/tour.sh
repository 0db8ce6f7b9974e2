# Reserve a machine, and buy it
kubectl apply -f - <<EOF
apiVersion: capacity.bindery.dev/v1alpha1
kind: Reservation
metadata: {name: mine}
spec: {offering: small, purchase: true}
EOF
kubectl wait reservation/mine --for=condition=Ready
kubectl get reservations,contracts
