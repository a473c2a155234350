---
requires_ansible: ">=2.16.0"

# A module with no action plugin of its own needs this one, which brings the node package.
plugin_routing:
  modules:
    adoption: {action_plugin: kubekeel.cluster._launch}
    bootstrap: {action_plugin: kubekeel.cluster._launch}
    ca_rotation: {action_plugin: kubekeel.cluster._launch}
    claim: {action_plugin: kubekeel.cluster._launch}
    cluster_config: {action_plugin: kubekeel.cluster._launch}
    cluster_info: {action_plugin: kubekeel.cluster._launch}
    defragment: {action_plugin: kubekeel.cluster._launch}
    diagnose: {action_plugin: kubekeel.cluster._launch}
    drain_check: {action_plugin: kubekeel.cluster._launch}
    join_token: {action_plugin: kubekeel.cluster._launch}
    maintenance: {action_plugin: kubekeel.cluster._launch}
    maintenance_progress: {action_plugin: kubekeel.cluster._launch}
    node_check: {action_plugin: kubekeel.cluster._launch}
    node_info: {action_plugin: kubekeel.cluster._launch}
    removal: {action_plugin: kubekeel.cluster._launch}
    reset: {action_plugin: kubekeel.cluster._launch}
    revocation: {action_plugin: kubekeel.cluster._launch}
    rollout: {action_plugin: kubekeel.cluster._launch}
    upgrade: {action_plugin: kubekeel.cluster._launch}
