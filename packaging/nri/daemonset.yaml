# For a namespace whose Pod Security level is "privileged", as hostPath requires.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cudactx-nri}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: cudactx-nri}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cudactx-nri}
    spec:
      automountServiceAccountToken: false
      # Containers that start before the plugin stay untouched.
      priorityClassName: system-node-critical
      # NVIDIA's GPU operator sets this label. The plugin itself takes no GPU.
      nodeSelector: {nvidia.com/gpu.present: "true"}
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      volumes:
        - {name: nri, hostPath: {path: /var/run/nri, type: DirectoryOrCreate}}
        # Each container's copy of the shim. Any directory will do that only root can write to.
        - {name: copies, hostPath: {path: /var/lib/cudactx-nri, type: DirectoryOrCreate}}
      containers:
        - name: plugin
          # Your own image, from the Dockerfile beside this file.
          image: cudactx-nri
          # Flags go here, such as --sync=block or --queries=sleep. A selector other than an ordinal,
          # a whole UUID or "all" needs the driver, which the plugin asks once, as it starts. For that, give
          # this pod the GPUs, for example with NVIDIA's runtime class and NVIDIA_VISIBLE_DEVICES=all.
          args: []
          env: [{name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}]
          volumeMounts:
            - {name: nri, mountPath: /var/run/nri, readOnly: true}
            - {name: copies, mountPath: /var/lib/cudactx-nri}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 256Mi}
          securityContext:
            # Only root may use the runtime's socket.
            runAsUser: 0
            capabilities: {drop: [ALL]}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            # SELinux lets no confined container use that socket.
            seLinuxOptions: {type: spc_t}
