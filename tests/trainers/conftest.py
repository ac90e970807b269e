import pytest

import demosmith
from tests.stamped import stamped_plan, write_stamped
from tests.trainers.loading import release, training_script


@pytest.fixture(scope="session")
def old():
    return release() < (0, 4)


@pytest.fixture(scope="session")
def export(old):
    return lambda *given, **named: demosmith.export(*given, format="v2.1" if old else "v3.0", **named).out


@pytest.fixture(scope="session")
def routes(tmp_path_factory, export):
    """A dataset in this lerobot's format, its plan, and its retimed export."""
    folder = tmp_path_factory.mktemp("routes")
    recorded = write_stamped(folder / "recorded")
    plan = stamped_plan(recorded, folder / "plan")
    return export(recorded, folder / "source"), plan, export(recorded, folder / "retimed", plan=plan)


@pytest.fixture
def batches(monkeypatch):
    """The actions and indices of each batch that lerobot's script trains on."""
    script = training_script()
    seen, cycle = [], script.cycle

    def recording(loader):
        for batch in cycle(loader):
            seen.append((batch["action"].numpy().copy(), batch["index"].numpy().copy()))
            yield batch

    monkeypatch.setattr(script, "cycle", recording)
    return seen
