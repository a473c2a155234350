---
_node_private: "{{ lookup('kubekeel.cluster.run', 'private_settings') }}"
