"""Predict each frame's typical action rate. No episode is predicted by a network that was trained on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from demosmith.arrays import Floats, Ints
from demosmith.compat import Self
from demosmith.pace.draft import Draft
from demosmith.pace.rate_model.keyframes import CameraFeatures, FeatureRegressor
from demosmith.pace.rate_model.mlp import Mlp
from demosmith.pace.rate_model.shrinkage import Shrinkage
from demosmith.retiming.settings import Inputs


@dataclass(frozen=True)
class EpisodeInputs:
    """It has a `fold` if the model was fitted on its corpus, and features for each camera that the model uses."""

    draft: Draft
    task: str
    fold: int | None
    cameras: Sequence[CameraFeatures]


@dataclass(frozen=True)
class Prediction:
    """For each frame of an episode, the predicted `rates`, and those of the `baselines`: `pose` and `constant`."""

    rates: Floats
    baselines: Mapping[str, Floats]
    task: str
    shrinkage: Shrinkage

    def shrunk(self, frames: Ints, chunk: int) -> Floats:
        return self.shrinkage.apply(self.task, self.rates[frames], chunk)


@dataclass(frozen=True)
class RateModel:
    """A network for each fold. Where those see pictures, `pose_networks` see only the pose, as a baseline."""

    inputs: Inputs
    task_codes: Mapping[str, Floats]
    cameras: Mapping[str, FeatureRegressor]
    networks: Sequence[Mlp]
    pose_networks: Sequence[Mlp]
    shrinkage: Shrinkage

    def without_cameras(self) -> Self:
        networks = self.pose_networks or self.networks
        return replace(self, inputs=Inputs.POSE, cameras={}, networks=networks, pose_networks=())

    def predict(self, episode: EpisodeInputs, poses: Floats) -> Prediction:
        """A new episode gets the mean of all folds' networks."""
        pose_features, features = self.features(episode, poses, np.arange(len(poses)))
        folds = slice(None) if episode.fold is None else slice(episode.fold, episode.fold + 1)
        rates = np.mean([network.predict(features) for network in self.networks[folds]], axis=0)
        by_pose = [network.predict(pose_features) for network in self.pose_networks[folds]]
        constant = np.full(len(poses), np.mean([network.mean for network in self.networks[folds]]))
        baselines = {"pose": np.mean(by_pose, axis=0) if by_pose else rates, "constant": constant}
        return Prediction(rates, baselines, episode.task, self.shrinkage)

    def features(self, episode: EpisodeInputs, poses: Floats, frames: Ints) -> tuple[Floats, Floats]:
        """For these frames: the pose with the task's code, and what the `inputs` choose of that and the pictures."""
        pose = np.hstack([poses[frames], np.tile(self.task_codes[episode.task], (len(frames), 1))])
        images = (
            regressor.predict(camera, episode.draft.source_frames(frames))
            for regressor, camera in zip(self.cameras.values(), episode.cameras, strict=True)
        )
        return pose, np.hstack([*([] if self.inputs is Inputs.IMAGES else [pose]), *images])
