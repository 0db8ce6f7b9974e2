# Create a Backup, which is copied into the sample backend
kubectl apply -f - <<EOF
apiVersion: storage.example.com/v1
kind: Backup
metadata: {name: orders}
spec: {schedule: hourly}
EOF
kubectl wait backup/orders --for=condition=sync.bindery.dev/Synced
kubectl get backups
