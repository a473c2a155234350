---
server:
  hosts:
    s1:
agent:
  hosts:
    a1:
