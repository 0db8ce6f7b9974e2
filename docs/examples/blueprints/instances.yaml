apiVersion: apps.example.com/v1
kind: WebApp
metadata:
  name: shop
spec:
  image: example.com/shop:1.4
---
apiVersion: data.example.com/v1
kind: Database
metadata:
  name: orders
spec:
  gigabytes: 5
---
apiVersion: access.example.com/v1
kind: Robot
metadata:
  name: ci
spec:
  stages: [test, live]
  webhookKey: true
