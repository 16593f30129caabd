# Make the cluster's token once, then apply this folder, or an overlay that names your image:
#   kubectl create secret generic millrace-token --from-file=token=<(openssl rand -hex 32)
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - jobmanager.yaml
  - taskmanager.yaml
labels:
  - pairs: {app.kubernetes.io/name: millrace}
    includeSelectors: true
patches:
  - path: daemon.yaml
    target: {kind: StatefulSet|Deployment}
