"""The mark of a plan, in the real checkpoints of the libraries that openpi and GO-1 save with."""

import pytest

from demosmith.errors import PlanError
from demosmith.trainers.checkpoints import FIELD, marking_optimizer, marking_trainer_state

pytestmark = pytest.mark.heavy
OURS, OTHER = f"{FIELD}_v1_a", f"{FIELD}_v1_b"


def test_an_optimiser_is_restored_only_under_its_own_plan():
    import torch

    def optimizer(rate):
        return torch.optim.AdamW([torch.zeros(1, requires_grad=True)], lr=rate)

    unmarked, resumed = optimizer(0.5).state_dict(), optimizer(0.1)
    with marking_optimizer(torch.optim.AdamW, OURS):
        saved = optimizer(0.25).state_dict()
        resumed.load_state_dict(saved)
        with pytest.raises(PlanError, match="records no plan"):
            resumed.load_state_dict(unmarked)
    assert resumed.param_groups[0]["lr"] == 0.25
    with marking_optimizer(torch.optim.AdamW, OTHER), pytest.raises(PlanError, match="another plan"):
        resumed.load_state_dict(saved)
    with pytest.raises(KeyError):
        resumed.load_state_dict(saved)


def test_a_trainers_state_is_restored_only_under_its_own_plan(tmp_path):
    from transformers import TrainerState

    path = tmp_path / "trainer_state.json"
    with marking_trainer_state(TrainerState, OURS):
        TrainerState(global_step=7).save_to_json(path)
        assert TrainerState.load_from_json(path).global_step == 7
    with marking_trainer_state(TrainerState, OTHER), pytest.raises(PlanError, match="another plan"):
        TrainerState.load_from_json(path)
    with pytest.raises(TypeError, match=FIELD):
        TrainerState.load_from_json(path)
