---
apiVersion: v2
name: ingress
description: Runs Traefik with the values of our recipe, where upstream's chart cannot be had.
version: 1.0.0
