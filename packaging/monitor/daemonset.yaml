# For Kubernetes 1.30 or later, in a namespace whose Pod Security level is "privileged", as hostPID requires.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cudactx-export}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: cudactx-export}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cudactx-export}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "19400"}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      # NVIDIA's GPU operator sets this label. The exporter itself takes no GPU.
      nodeSelector: {nvidia.com/gpu.present: "true"}
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      volumes: [{name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}]
      containers:
        - name: export
          # Your own image: any with glibc, and with cudactx on its PATH. Users whom it does not know go by their numbers.
          image: cudactx
          command: [cudactx, export, --listen, ":19400"]
          ports: [{name: metrics, containerPort: 19400}]
          # Other pods' quotas bound what they can have saved.
          volumeMounts: [{name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}]
          readinessProbe: {tcpSocket: {port: metrics}}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            # Kubernetes gives added capabilities to root alone.
            runAsUser: 0
            capabilities: {drop: [ALL], add: [SYS_PTRACE, DAC_READ_SEARCH]}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            # The runtime's own profile lets it inspect only processes that have the same one.
            appArmorProfile: {type: Unconfined}
