# A pod with a read-only root and no root user, for the image of the Dockerfile beside this file.
# The wheel's shim needs no writable place, but PyTorch needs a temporary directory.
apiVersion: v1
kind: Pod
metadata: {name: train}
spec:
  restartPolicy: Never
  securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000}
  volumes: [{name: tmp, emptyDir: {}}]
  containers:
    - name: train
      image: train
      args: [cudactx, run, --, python, train.py]
      volumeMounts: [{name: tmp, mountPath: /tmp}]
      securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
      resources: {limits: {nvidia.com/gpu: 1}}
