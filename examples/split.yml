---
# etcd and the control plane on hosts of their own, in Kubespray's groups.
etcd:
  hosts:
    e1:
    e2:
    e3:
kube_control_plane:
  hosts:
    c1:
    c2:
kube_node:
  hosts:
    n1:
