apiVersion: v2
name: bindery
description: A controller manager for APIs as a service on kcp
type: application
version: 0.1.0
kubeVersion: ">=1.28.0-0" # for the label with a Pod's index
