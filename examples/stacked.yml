---
# Three servers, each with etcd and the control plane, and one agent. Servers run pods too.
server:
  hosts:
    s1:
    s2:
    s3:
agent:
  hosts:
    a1:
