apiVersion: planner/v1
kind: Cluster
metadata: {name: shop}
spec:
  provider:
    existing: {context: shop}
---
apiVersion: shop.example/v1
kind: Widget
metadata: {name: small, namespace: shop}
spec: {size: 1, options: {}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.shop.example}
spec:
  group: shop.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: shop}
stringData: {password: never-in-a-plan}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: shop}
spec:
  interval: 10m
  path: ./apps
  prune: false
  dependsOn: [{name: infrastructure, namespace: flux-system}]
  sourceRef: {kind: Bucket, name: fleet}
  decryption: {provider: sops, secretRef: {name: login}}
