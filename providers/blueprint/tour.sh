# Create an instance of the Blueprint named greetings
kubectl apply -f - <<EOF
apiVersion: demo.example.com/v1
kind: Greeting
metadata: {name: welcome}
spec: {who: Acme}
EOF
kubectl wait greeting/welcome --for=condition=Ready
kubectl get greetings,configmaps
