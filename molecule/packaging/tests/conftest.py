import pytest

from harness import lab

pytest.register_assert_rewrite("awx_standin", "controllers")

from controllers import Controller, call, newest_python  # noqa: E402


@pytest.fixture(scope="session")
def origin(tmp_path_factory):
    """A repository of the work tree as it is now, so that uncommitted changes are tested too."""
    path = tmp_path_factory.mktemp("origin") / "cluster.git"
    call("git", "init", "--bare", "--initial-branch=main", path)
    git = ("git", f"--git-dir={path}", f"--work-tree={lab.CHECKOUT}", "-c", "user.name=lab", "-c", "user.email=lab")
    call(*git, "add", "--all", cwd=lab.CHECKOUT)
    call(*git, "commit", "--no-gpg-sign", "--message=The work tree", cwd=lab.CHECKOUT)
    return path


@pytest.fixture
def clone(origin, tmp_path):
    call("git", "clone", origin, tmp_path / "clone")
    return tmp_path / "clone"


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture(scope="session")
def oldest(tmp_path_factory):
    controller = Controller(tmp_path_factory.mktemp("oldest"), newest_python(at_most=12), "ansible-core==2.16.*")
    assert controller.version.startswith("2.16.")
    return controller


@pytest.fixture(scope="session")
def newest(tmp_path_factory):
    return Controller(tmp_path_factory.mktemp("newest"), newest_python(), "ansible-core")
