---
server:
  hosts:
    s1:
    s2:
agent:
  hosts:
    a1:
    a2:
      lab_family: ipv4
