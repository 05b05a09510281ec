import pytest

pytest.importorskip("distributed")

import dask
from distributed import Client, LocalCluster
from distributed.utils import get_mp_context

SETTINGS = {
    # A worker that is forked from a server need not import everything again.
    "distributed.worker.multiprocessing-method": "forkserver",
    # Every two seconds it would drop idle copies, which the tests count.
    "distributed.scheduler.active-memory-manager.start": False,
    # This long after a worker dies, the cluster gives it up if it happens to be down again.
    "distributed.deploy.lost-worker-timeout": "1h",
    "distributed.worker.profile.enabled": False,
}


@pytest.fixture(scope="package")
def client():
    """Two worker processes with one thread each, reachable only from this machine."""
    with dask.config.set(SETTINGS):
        modules = ["dask.dataframe", "fastclf.distributed", "fastclf.model_selection"]
        get_mp_context().set_forkserver_preload(modules)
        cluster = LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            memory_limit="2GiB",
            host="127.0.0.1",
            dashboard_address=None,
            # With no dashboard, the scheduler still serves a health check, on a fixed port.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        )
        with cluster, Client(cluster) as client:
            yield client


@pytest.fixture
def local():
    """Run the same tasks in this thread, which is far quicker."""
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def where(request):
    """Run on the fixture that the test's parameter names: `client` or `local`."""
    request.getfixturevalue(request.param)
