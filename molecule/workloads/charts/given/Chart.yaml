---
apiVersion: v2
name: given
description: Whatever objects its values list.
version: 1.0.0
