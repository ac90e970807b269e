"""`--rename` and `--drop`, which make each source like the others before they are merged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from demosmith.compat import Self
from demosmith.corpus import BOOKKEEPING, Corpus, choose_cameras
from demosmith.corpus.features import flat_names
from demosmith.errors import UsageError, nearest
from demosmith.exporting.renaming import Renaming
from demosmith.files.listed import listed_names


@dataclass(frozen=True)
class Reshaping:
    """A camera may go by the last part of its name. A rename that is of no column is of a value's name."""

    renames: Mapping[str, str] = field(default_factory=dict)
    drops: Sequence[str] = ()

    @classmethod
    def parse(cls, rename: Mapping[str, str] | Sequence[str] | str, drop: Sequence[str] | str) -> Self:
        """Each rename is `OLD=NEW`. Commas part several."""
        if not isinstance(rename, Mapping):
            pairs = [[side.strip() for side in text.split("=")] for text in listed_names(rename)]
            if bad := [pair for pair in pairs if len(pair) != 2 or not all(pair)]:
                raise UsageError(f"--rename is {'='.join(bad[0])}.\nWrite it as OLD=NEW.")
            rename = dict(map(tuple, pairs))  # type: ignore[arg-type]
            if len(rename) < len(set(map(tuple, pairs))):
                raise UsageError("--rename gives one name two new ones.\nKeep one.")
        if slashed := [new for new in rename.values() if "/" in new]:
            raise UsageError(f"--rename gives the name {slashed[0]}, and lerobot takes none with a slash.\nUse a dot.")
        reshaping = cls(dict(rename), listed_names(drop))
        if fixed := sorted({*rename, *rename.values(), *reshaping.drops} & set(BOOKKEEPING)):
            raise UsageError(f"every dataset has a column {fixed[0]} of its own.\nLeave it out of --rename and --drop.")
        return reshaping

    def check_used(self, corpora: Sequence[Corpus], stored: Sequence[str]) -> None:
        """`stored` are the columns that tables have, declared or not."""
        columns = {*stored, *(key for corpus in corpora for key in corpus.meta.features)}
        values = {name for corpus in corpora for own in corpus.meta.features.values() for name in _value_names(own)}
        for option, names, known in (("--rename", self.renames, columns | values), ("--drop", self.drops, columns)):
            for name in names:
                if name not in known and not any(_full_name(corpus, name) != name for corpus in corpora):
                    raise UsageError(
                        f"{option} names {name}, which no source has.\nThe nearest are: {nearest(name, known)}."
                    )
        for corpus in corpora:
            if needed := sorted(self.dropped(corpus).intersection(corpus.action.columns)):
                raise UsageError(f"--drop names {needed[0]}, which is the action.\nLeave it out.")

    def dropped(self, corpus: Corpus) -> set[str]:
        return {_full_name(corpus, name) for name in self.drops}

    def renaming(self, corpus: Corpus) -> Renaming:
        columns = {}
        for given, new in self.renames.items():
            old = _full_name(corpus, given)
            if old in corpus.meta.features and old not in self.dropped(corpus):
                # A short name keeps its prefix.
                new = old.removesuffix(given) + new if "." not in new else new
                if new in columns:
                    raise UsageError(f"--rename gives two columns of {corpus.root} the name {new}.\nKeep one.")
                columns[new] = (old,)
        renaming = Renaming(columns)
        if taken := sorted(set(renaming.displaced(corpus.meta.features)) - self.dropped(corpus)):
            raise UsageError(f"{corpus.root} has a column {taken[0]} already.\nRename that too, or --drop it.")
        return renaming

    def cameras(self, corpus: Corpus, names: Sequence[str] | None) -> list[str] | None:
        """The source's own names for the cameras that --cameras asks for by their new ones. None is all."""
        dropped = self.dropped(corpus)
        if names is None and dropped.isdisjoint(camera.name for camera in corpus.cameras):
            return None
        old = {f".{new}": own for new, (own,) in self.renaming(corpus).columns.items()}
        own_names = names and [next((old[new] for new in old if new.endswith(f".{name}")), name) for name in names]
        chosen = choose_cameras(corpus, own_names)
        return [camera.name for camera in chosen if camera.name not in dropped and (names or camera.present)]

    def with_value_names(self, feature: Mapping[str, Any]) -> dict[str, Any]:
        names = _value_names(feature)
        renamed = [self.renames.get(name, name) for name in names]
        return {**feature, "names": renamed} if renamed != names else dict(feature)


def _full_name(corpus: Corpus, name: str) -> str:
    cameras = [key for key in corpus.meta.keys_of("video", "image") if key.endswith(f".{name}")]
    return cameras[0] if len(cameras) == 1 and name not in corpus.meta.features else name


def _value_names(feature: Mapping[str, Any]) -> list[str]:
    return [] if feature["dtype"] in ("video", "image") else flat_names(feature.get("names"))
