import shutil

import pytest

pytest.register_assert_rewrite("harness")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A failure shows how the last playbook ended, since the lab is gone before anybody can ask again."""
    report = yield
    if report.failed and (cluster := item.funcargs.get("cluster")):
        report.sections.append(("the end of the last playbook's output", cluster.last_output[-4000:]))
    return report


@pytest.fixture(scope="session")
def cluster(request):
    """The cluster of the scenario whose tests are running. Its tests build on each other, in file order."""
    from harness.cluster import Cluster

    found = Cluster(request.session.items[0].path.parents[1].name)
    yield found
    shutil.rmtree(found.directory)


@pytest.fixture(scope="session")
def depot():
    from harness import depot

    return depot.start()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    from harness import s3

    with s3.serving(tmp_path_factory.mktemp("s3")) as store:
        yield store
