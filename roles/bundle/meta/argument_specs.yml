---
argument_specs:
  main:
    short_description: Gather the binaries, charts and images for an air gap
    description:
      - It fills the directory C(keel_bundle_dest) on the controller, which then serves as C(keel_artifacts_dir).
      - It reads the C(keel_*) variables of every host in the inventory, and contacts none of them.
        See C(docs/air-gap.md).
    options:
      keel_bundle_dest:
        description: The directory on the controller. It may be new, empty or an earlier bundle.
        type: raw
      keel_bundle_architectures:
        description: "The hosts' architectures: C(amd64), C(arm64) or both. Default: C(amd64)."
        type: raw
      keel_bundle_images:
        description: More images to gather, beside those that the charts and manifests name.
        type: raw
