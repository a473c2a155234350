---
# What setup.yml needs to know. Names are those in AWX.

# These exist already.
kubekeel_organization: Default
kubekeel_inventory: production
# The machine credential that logs in to the hosts, and any others for every job, such as for a vault or S3.
kubekeel_credentials: [production-ssh]

# The repository that has this directory as its root and, if it is private, a source-control credential.
kubekeel_project_url: https://git.example.com/operations/kubernetes.git
kubekeel_project_credential: ""

# An image built from execution-environment.yml and, if it is private, a registry credential.
# Without an image, jobs use AWX's default environment.
kubekeel_image: ""
kubekeel_image_credential: ""

# Starts the name of everything that belongs to this cluster. Clusters with the same prefix would share one token.
kubekeel_prefix: "{{ kubekeel_inventory }}"

# When the status check runs, as an iCalendar rule.
kubekeel_status_rule: DTSTART:20260101T000000Z RRULE:FREQ=HOURLY;INTERVAL=1
