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
---
apiVersion: data.example.com/v1
kind: PostgresCluster
metadata:
  name: ledger
spec:
  instances: 2
---
apiVersion: apps.example.com/v1
kind: BackOffice
metadata:
  name: office
spec:
  image: example.com/office:1.0
---
apiVersion: apps.example.com/v1
kind: Wiki
metadata:
  name: handbook
