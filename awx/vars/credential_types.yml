---
# AWX renders the injectors, not Ansible. It passes the result in a private file, which job details do not show.
# AWX refuses any change to the inputs of a type that is in use, even to a help text.
credential_types:
  - name: kubekeel token
    description: The server token of a kubekeel cluster.
    inputs:
      fields:
        - id: token
          label: Server token
          type: string
          secret: true
          help_text: "For a new cluster: openssl rand -hex 24. Keep a copy, since snapshots open only with it."
        - id: new_token
          label: New server token
          type: string
          secret: true
          help_text: Only for rotate_token. When that has finished, make this the server token and clear this field.
      # An empty keel_token is refused. An empty keel_new_token counts as unset.
      required: [token]
    injectors:
      extra_vars:
        keel_token: !unsafe "{{ token }}"
        keel_new_token: !unsafe "{{ new_token }}"

  - name: kubekeel S3
    description: The keys for keel_s3_url.
    inputs:
      fields:
        - id: access_key
          label: Access key
          type: string
          secret: true
        - id: secret_key
          label: Secret key
          type: string
          secret: true
      required: [access_key, secret_key]
    injectors:
      extra_vars:
        keel_s3_access_key: !unsafe "{{ access_key }}"
        keel_s3_secret_key: !unsafe "{{ secret_key }}"
