---
# Pods may have come to this node, or written to their volumes, since the survey.
- name: See which emptyDir volumes hold something
  kubekeel.cluster.node_info:
    from_run: look
