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
# A branch, tag or commit. Empty for the repository's default branch.
kubekeel_project_branch: ""

# An image built from execution-environment.yml and, if it is private, a registry credential.
# Without an image, jobs use AWX's default environment.
kubekeel_image: ""
kubekeel_image_credential: ""

# Starts the name of everything that belongs to this cluster. Clusters with the same prefix would share one token.
kubekeel_prefix: "{{ kubekeel_inventory }}"

# How many hosts a job works on at once. With 0 it is Ansible's 5.
kubekeel_forks: 25

# Notification templates that exist. They are told of every job that fails, and of an approval that waits.
kubekeel_notifications: []

# Teams that exist, and what each may launch: playbooks by name, and `workflow` for the rotation with approval.
kubekeel_teams: []
#  - name: operators
#    execute: [site, status, maintain, workflow]
#    approve: false

# When the status check runs, as an iCalendar rule.
kubekeel_status_rule: DTSTART:20260101T000000Z RRULE:FREQ=HOURLY;INTERVAL=1
