---
# For `kubectl top` and autoscalers. The cluster's CA signs the kubelets' certificates, so it can verify them.
keel_charts:
  - name: metrics-server
    repo: https://kubernetes-sigs.github.io/metrics-server
    chart: metrics-server
    version: 3.13.1
    namespace: kube-system
    values:
      # While its API does not answer, no namespace can be deleted.
      replicas: 2
      # Its emptyDir holds only a certificate that it makes anew, so a drain may take it.
      podAnnotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}
