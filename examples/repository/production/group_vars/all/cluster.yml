---
keel_cluster_name: production
keel_kubernetes_version: "1.36.7"

# Free addresses in the servers' network: one for the API, and a range for Services of the type LoadBalancer.
keel_api_vip: 192.0.2.100
keel_addons: all
keel_load_balancer_addresses: [192.0.2.200-192.0.2.220]

# The values of vault_* are in vault.yml. Naming them here lets grep find where each secret is used.
keel_token: "{{ vault_token }}"

keel_s3_url: s3://backups/production
keel_s3_endpoint: https://s3.example.com
keel_s3_access_key: "{{ vault_s3_access_key }}"
keel_s3_secret_key: "{{ vault_s3_secret_key }}"
