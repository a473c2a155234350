"""Input at its limits gets through Ansible, and input past them is refused by name."""


def nested(levels):
    return "[" * levels + "]" * levels


def test_a_manifest_may_define_an_anchor_again_and_be_100_deep(cluster):
    definition = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: wells.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Well, plural: wells}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""
    well = "apiVersion: example.com/v1\nkind: Well\nmetadata: {name: deep}\nwords: [&a one, &a two, *a]\nspec: "
    cluster.play("site", "--limit", "s1", keel_manifests=[str(cluster.file(f"{definition}---\n{well}{nested(99)}"))])
    assert cluster.get("well", "deep")["words"] == ["one", "two", "two"]

    path = cluster.file(well + nested(400))
    assert f"{path} is nested more than 100 levels deep" in cluster.refused("site", keel_manifests=[str(path)])


def test_variables_past_the_limits_and_a_policy_that_is_no_yaml_are_refused(cluster):
    aliases = "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 6))
    given = cluster.file(
        f"a0: &a0 {'x' * 999}\n{aliases}keel_kubelet_config: {{a: *a5}}\n"
        f"keel_charts: [{{name: a, chart: b, values: {{a: {nested(120)}}}}}]\n"
        "keel_audit_policy: 'rules: [{level: None'\n"
    )
    output = cluster.refused("site", "-e", f"@{given}")
    for said in ("kubelet_config is larger than 16 MiB", "charts is nested more", "audit_policy is not valid YAML"):
        assert f"keel_{said}" in output
