---
argument_specs:
  main:
    short_description: Gather the binaries, charts and images for an air gap
    description:
      - It fills the directory C(keel_bundle_dest) on the controller, which then serves as C(keel_artifacts_dir).
      - It reads the C(keel_*) variables of every host in the inventory, and contacts none of them.
        See C(docs/air-gap.md).
