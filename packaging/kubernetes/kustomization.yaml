# A lab: one hub, its database and workers. docs/install.md makes the namespace and the two secrets.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: testrig

resources:
  - hub.yaml
  - worker.yaml
  # For a managed database, remove this line and change TESTRIG_DB in hub.yaml.
  - postgres.yaml

images:
  # The image that you built from the Dockerfile and pushed.
  - name: testrig
    newName: testrig
    newTag: 0.2.0
