---
# An ingress controller, on ports 80 and 443 of every node that takes pods. It needs no load balancer.
keel_charts:
  - name: traefik
    repo: https://traefik.github.io/charts
    chart: traefik
    version: 41.3.0
    namespace: traefik
    values:
      global:
        checkNewVersion: false
      deployment:
        kind: DaemonSet
      # A new pod cannot have the ports while the old one does.
      updateStrategy:
        rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
      ports:
        web: {hostPort: 80}
        websecure: {hostPort: 443}
      # With MetalLB, make this LoadBalancer, and take out the hostPorts.
      service:
        spec: {type: ClusterIP}
