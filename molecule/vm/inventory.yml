---
server:
  hosts:
    s1:
  vars:
    # The virtual machine's clock lags while it works.
    keel_controller_manager_args: {node-monitor-grace-period: 10m}
agent:
  hosts:
    v1:
      lab_image: vm
      ansible_timeout: 120
      keel_health_timeout: 10m
