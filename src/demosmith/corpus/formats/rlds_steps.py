"""Find the action and the state among the steps of an RLDS dataset. Each dataset names them in its own way."""

import re
from collections.abc import Sequence

from demosmith.corpus.formats.feature_map import STATE, FeatureMap
from demosmith.errors import some_of

ACTION = re.compile(r"steps/actions?(/|$)")
_OBSERVATION = "steps/observation/"
_STATE = re.compile(r"state|proprio|joint|gripper|cartesian|eef|effector|base_pose")
_POSE = re.compile(r"robot_obs|qpos|(^|[_/])(ee|tcp|pose)([_/]|$)")
_LONGEST_STATE = 256
_POSE_WIDTH = 6
# Of taco_play's three actions, the one on which Open X-Embodiment's models train.
_PREFERRED = "steps/action/rel_actions_world"
_PREFERRED_NAMES = [*(f"eef_delta_{axis}" for axis in ("x", "y", "z", "roll", "pitch", "yaw")), "gripper"]


def add_steps(features: FeatureMap) -> None:
    vectors = [name for name, array in features.arrays.items() if array.numeric and array.width <= _LONGEST_STATE]
    _add_action(features, [name for name in vectors if ACTION.match(name) and "terminate" not in name])
    observations = [name for name in vectors if name.startswith(_OBSERVATION)]
    state = [name for name in observations if _STATE.search(name.removeprefix(_OBSERVATION))]
    poses = [name for name in observations if name not in state and _POSE.search(name.removeprefix(_OBSERVATION))]
    features.add_vector(STATE, state or poses)
    if state and poses:
        for name in poses:
            features.add_vector(_key(name), [name])
        features.state_columns = (STATE, *map(_key, poses))
    features.add_column("next.reward", "steps/reward")
    features.add_rest(_key)


def _add_action(features: FeatureMap, parts: Sequence[str]) -> None:
    """Join the action's parts. If several are whole actions by themselves, choose one."""
    alternatives = [name for name in parts if _is_whole_action(name, features.width(name))]
    if len(alternatives) < 2:
        features.add_vector("action", parts)
        return
    chosen = _PREFERRED if _PREFERRED in alternatives else alternatives[0]
    others = [name for name in alternatives if name != chosen]
    names = _PREFERRED_NAMES if chosen == _PREFERRED else ()
    features.add_vector("action", [name for name in parts if name not in others], names)
    features.notes.add(
        f"The action is stored in several forms, and {chosen.removeprefix('steps/')} is used. The others are columns "
        f"of their own, which `action_columns` in a --channels file can choose: {some_of(map(_key, others))}."
    )


def _is_whole_action(name: str, width: int) -> bool:
    last_part = name.rpartition("/")[2]
    of_one_limb = re.search(r"left|right|arm|hand|base|\d", name)
    return width >= _POSE_WIDTH and bool(re.search(r"action|^(abs|rel)", last_part)) and not of_one_limb


def _key(name: str) -> str:
    return name.removeprefix("steps/").replace("/", ".")
