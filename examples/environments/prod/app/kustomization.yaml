apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base/app
images:
  - {name: localhost/shop, newName: registry.example.com/shop, newTag: 1.4.0}
configMapGenerator:
  - name: shop
    behavior: merge
    literals: [GREETING=Orders]
