---
server:
  hosts:
    s1:
agent:
  hosts:
    a1:
# Not of the cluster: an image registry and an HTTP proxy.
other:
  hosts:
    depot:
      lab_image: services
