import contextlib
import re
import shutil

import pytest

pytest.register_assert_rewrite("broker", "driver", "nodes", "pages")

from broker import Broker  # noqa: E402
from driver import ROOT, SANITIZER, Gate, Traffic, reserved_port  # noqa: E402
from lake import Writer, require_catalog  # noqa: E402
from nodes import Cluster  # noqa: E402
from redis_server import Redis  # noqa: E402

# Only that build has a fuzzer.
collect_ignore = [] if SANITIZER == "address" else ["test_fuzzer.py"]


@pytest.fixture
def gate(tmp_path):
    with Gate(tmp_path) as made:
        yield made


@pytest.fixture
def checkout(tmp_path):
    """A copy of the sources, so that a build disturbs no other test. The compiler's cache makes it quick."""
    return shutil.copytree(
        ROOT,
        tmp_path / "checkout",
        symlinks=True,
        ignore=lambda folder, names: [
            name
            for name in names
            if folder == str(ROOT) and re.fullmatch(r"build.*|dist|\.git|\.venv|.*_cache", name)
        ],
    )


@pytest.fixture
def broker():
    with contextlib.ExitStack() as stack:
        yield Broker(stack)


@pytest.fixture(scope="session")
def traffic(tmp_path_factory):
    return Traffic(tmp_path_factory.mktemp("traffic"))


@pytest.fixture
def cluster(gate, broker):
    with contextlib.ExitStack() as stack:
        yield Cluster(gate, broker, stack)


@pytest.fixture
def redis(tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    with reserved_port() as port:
        server = Redis(tmp_path, port)
        yield server
        server.kill()


@pytest.fixture(scope="module")
def writer():
    require_catalog()
    with Writer() as made:
        yield made
