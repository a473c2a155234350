---
server:
  hosts:
    s1:
# Not of the cluster: an image registry and an HTTP proxy.
other:
  hosts:
    depot:
      lab_image: services
