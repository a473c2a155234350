

def test_it_names_an_addon_whose_chart_is_behind(github):
    repository = github / "kubernetes-sigs/metrics-server"
    subprocess.run(["git", "init", "--quiet", "--bare", "--template=", repository], check=True)
    tag(repository, "v9.0.0 metrics-server-helm-chart-3.9.0 metrics-server-helm-chart-3.14.0")
    edit(github / "table.json", '"2999-02-28"', '"2999-02-28", "addons": {"metrics": "3.9.0"}')
    assert compare(github) == (1, ["The newest chart of the add-on metrics is 3.14.0, and the last row has 3.9.0"])
