apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: network
spec:
  selector:
    matchLabels: {app: network}
  template:
    metadata:
      labels: {app: network}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      terminationGracePeriodSeconds: 0
      containers:
        - name: install
          image: lab.local/busybox:1
          command: [sh, -c, 'echo "$CONFIG" >/cni/.new; mv /cni/.new /cni/10-chart.conflist; sleep 86400']
          env:
            - name: CONFIG
              value: >-
                {"cniVersion": "1.0.0", "name": "chart", "plugins": [
                {"type": "bridge", "bridge": "chart0", "isDefaultGateway": true,
                "ipam": {"type": "host-local", "subnet": "10.42.0.0/24"}}]}
          volumeMounts: [{name: cni, mountPath: /cni}]
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}]
