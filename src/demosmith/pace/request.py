"""What is to be debiased, and how."""

from collections.abc import Sequence
from dataclasses import dataclass

from demosmith.corpus import Corpus
from demosmith.motion.channels.file import ChannelsFile
from demosmith.pace.model import PaceModel
from demosmith.pace.rate_model.image_features import FeatureExtractor
from demosmith.retiming.settings import Settings
from demosmith.vision.choice import EncoderChoice


@dataclass(frozen=True)
class Request:
    """With a `saved_model` nothing is fitted, and the `settings` and `cameras` are that model's."""

    corpus: Corpus
    episodes: Sequence[int]
    stated: ChannelsFile
    settings: Settings
    cameras: Sequence[str]
    encoder: EncoderChoice
    saved_model: PaceModel | None

    @property
    def extractor(self) -> FeatureExtractor:
        return FeatureExtractor(self.corpus, self.cameras, self.encoder, self.settings.picture_every)
