# Create a Backup, and look at its copy in the sample backend
kubectl apply -f - <<EOF
apiVersion: storage.example.com/v1
kind: Backup
metadata: {name: orders}
spec: {schedule: hourly}
EOF
kubectl wait backup/orders --for=condition=sync.bindery.dev/Synced
kubectl --context sample get backups --all-namespaces -o custom-columns=NAME:.metadata.name,BUCKET:.spec.bucket
