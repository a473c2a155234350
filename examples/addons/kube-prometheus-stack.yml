---
# Prometheus, Alertmanager and Grafana. Copy examples/monitoring/alerts.yml beside your inventory.
keel_monitoring: true
keel_charts_monitoring:
  - name: monitoring
    repo: https://prometheus-community.github.io/helm-charts
    chart: kube-prometheus-stack
    version: 88.5.3
    namespace: monitoring
    timeout: 10m
    values:
      # The chart's own Services look for pods. Here these four are systemd units, behind keel_monitoring's Services.
      kubeEtcd:
        service: {enabled: false}
        serviceMonitor:
          jobLabel: kubekeel.cluster/job
          selector:
            matchLabels: {kubekeel.cluster/job: kube-etcd}
      kubeControllerManager:
        service: {enabled: false}
        serviceMonitor:
          jobLabel: kubekeel.cluster/job
          selector:
            matchLabels: {kubekeel.cluster/job: kube-controller-manager}
          port: https-metrics
      kubeScheduler:
        service: {enabled: false}
        serviceMonitor:
          jobLabel: kubekeel.cluster/job
          selector:
            matchLabels: {kubekeel.cluster/job: kube-scheduler}
          port: https-metrics
      kubeProxy:
        service: {enabled: false}
        serviceMonitor:
          jobLabel: kubekeel.cluster/job
          selector:
            matchLabels: {kubekeel.cluster/job: kube-proxy}
      # These three keep their data in an emptyDir, which a drain may take. To keep the history, give each a volume.
      grafana:
        podAnnotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}
      alertmanager:
        alertmanagerSpec:
          podMetadata:
            annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}
      prometheus:
        prometheusSpec:
          podMetadata:
            annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}
        additionalServiceMonitors:
          - name: kubekeel
            jobLabel: kubekeel.cluster/job
            namespaceSelector:
              matchNames: [kube-system]
            selector:
              matchLabels: {kubekeel.cluster/job: kubekeel}
            endpoints:
              - port: http-metrics
      additionalPrometheusRulesMap:
        kubekeel: "{{ lookup('file', inventory_dir ~ '/alerts.yml') | from_yaml }}"
