"""The playbook `bundle` gathers the files for an air gap. It runs on the controller, and contacts no host."""
