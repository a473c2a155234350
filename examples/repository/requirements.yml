---
# Put in the URL of your clone of the collection, and the tag or commit that you have tried.
collections:
  - name: https://git.example.com/kubekeel/cluster.git
    type: git
    version: TAG_OR_COMMIT
