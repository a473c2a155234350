---
apiVersion: v2
name: traefik
description: Runs Traefik with the values of the add-on `ingress`, where upstream's chart cannot be had.
# It stands in for the chart that the collection pins, and takes that version when it is packed.
version: 0.0.0
