---
# Prometheus' alert rules for the metrics of keel_monitoring, of one cluster. See docs/monitoring.md.
groups:
  - name: kubekeel
    rules:
      - alert: KubekeelDown
        expr: up{job="kubekeel"} == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The sync service of {{ $labels.instance }} does not answer. Run status."
      - alert: KubekeelChecksStuck
        expr: time() - kubekeel_checked_timestamp_seconds > 600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The checks of {{ $labels.instance }} no longer run. Run status."
      - alert: KubekeelCheckFailing
        expr: kubekeel_check_failing == 1
        for: 5m
        annotations:
          summary: "The check {{ $labels.check }} fails on {{ $labels.instance }}. Run status."
      - alert: KubekeelCertificateNotRenewed
        expr: >-
          min by (instance) (kubekeel_certificate_expiry_timestamp_seconds) - time()
          < on (instance) kubekeel_certificate_lifetime_seconds / 6
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has not renewed its certificates. Run renew_certs."
      - alert: KubekeelCAExpiring
        expr: min by (ca) (kubekeel_ca_expiry_timestamp_seconds) - time() < 30 * 86400
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "The {{ $labels.ca }} CA expires within 30 days. Run rotate_ca."
      - alert: KubekeelSnapshotOld
        expr: >-
          time() - max(kubekeel_snapshot_timestamp_seconds) > 2 * min(kubekeel_snapshot_interval_seconds > 0)
          and time() - min(kubekeel_joined_timestamp_seconds) > 2 * min(kubekeel_snapshot_interval_seconds > 0)
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "No etcd host has taken a snapshot for two intervals. Read the journal of kubekeel-sync."
      - alert: KubekeelSnapshotCopyOld
        expr: >-
          time() - max(kubekeel_snapshot_copy_timestamp_seconds) > 2 * min(kubekeel_snapshot_interval_seconds > 0)
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "S3 has no verified snapshot from the last two intervals. Run status."
      - alert: KubekeelRecordBehind
        expr: kubekeel_record_generation != scalar(max(kubekeel_record_generation))
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has not taken up the cluster's record. Run site."
      - alert: KubekeelRotationUnfinished
        expr: max(kubekeel_rotation_unfinished) == 1
        for: 1d
        labels:
          severity: warning
        annotations:
          summary: "A rotation began over a day ago. Finish it, or roll it back."
      - alert: KubekeelRepairingOften
        expr: increase(kubekeel_repairs_total[1h]) > 5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Something keeps breaking {{ $labels.kind }} on {{ $labels.instance }}."
