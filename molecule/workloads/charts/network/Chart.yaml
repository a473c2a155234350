---
apiVersion: v2
name: network
description: A pod network for one node, installed as Cilium and Calico install theirs.
version: 1.0.0
