---
collections:
  # Change the URL to your clone of kubekeel.cluster, and the version to the tag or commit that you have tested.
  - name: https://git.example.com/kubekeel/cluster.git
    type: git
    version: main
