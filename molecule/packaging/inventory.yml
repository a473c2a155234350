---
# The hosts that the README names.
server:
  hosts:
    s1.example.com:
    s2.example.com:
    s3.example.com:
agent:
  hosts:
    a1.example.com:
