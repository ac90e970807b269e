"""Write the prepared episodes and the metadata of all sources into one new dataset."""

import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import av
from PIL import UnidentifiedImageError

from demosmith.corpus import BOOKKEEPING, is_depth
from demosmith.corpus.files import bytes_needed
from demosmith.corpus.lerobot.metadata import stored_statistics
from demosmith.corpus.lerobot.writing import DatasetWriter, Layout
from demosmith.corpus.video import Clip, whole_clip
from demosmith.errors import DatasetError, some_of
from demosmith.exporting.episodes import PreparedEpisode, prepare_episodes
from demosmith.exporting.handover import Handover
from demosmith.exporting.metadata.extra_fields import ExtraFields, extra_field_types, merged_info
from demosmith.exporting.metadata.proportions import TemporalProportions
from demosmith.exporting.metadata.side_files import SideFiles, SideFileWriter
from demosmith.exporting.metadata.splits import order_by_split
from demosmith.exporting.metadata.tasks import Tasks
from demosmith.exporting.publishing.card import CARD_FILE, dataset_card
from demosmith.exporting.publishing.local_paths import LocalPaths
from demosmith.exporting.publishing.terms import read_terms
from demosmith.exporting.request import ExportRequest
from demosmith.exporting.result import RECORD_FILE, export_record
from demosmith.exporting.sources.source import Source
from demosmith.exporting.video_copying import camera_formats
from demosmith.files.outputs import check_space
from demosmith.retiming.annotations import Annotations
from demosmith.retiming.clock import annotation_clock
from demosmith.running.job import Job

# Videos are written with a keyframe every other frame, which often takes more space than the source did.
SPACE_MARGIN = 1.2


class ExportWriter:
    """`order` lists each episode to write as (source, its index there). `splits` are ranges in that order."""

    def __init__(
        self,
        sources: Sequence[Source],
        layout: Layout,
        handover: Handover,
        folder: Path,
        request: ExportRequest,
        notes: list[str],
    ) -> None:
        self._sources = sources
        self._layout = layout
        self._handover = handover
        self._renaming = handover.renaming
        self._written = replace(layout, features=handover.renaming.features(layout.features))
        self._pictures = request.pictures
        self._formats = camera_formats(sources, layout, request.pictures, notes)
        self._videos = layout.keys_of("video")
        self._folder = folder
        self._notes = notes
        self._paths = LocalPaths()
        self._proportions = TemporalProportions()
        self._muted: set[str] = set()
        self.videos_copied = 0
        self.videos_encoded = 0
        self.order, self.splits = order_by_split(sources, notes)
        self._terms = read_terms(sources)
        self._tasks = Tasks(sources, layout.features, self._paths)
        self._side_writer = SideFileWriter(folder, self._written, self._paths)
        self._annotations = {source: Annotations(source.corpus.fps, layout.fps) for source in sources}
        self._extra_fields: dict[Source, ExtraFields] = {}
        self.side_files: dict[Source, SideFiles] = {}
        for source, annotations in self._annotations.items():
            all_in_place = [(source, index) for index in range(len(source.corpus.lengths))]
            renumbered = bool(source.corpus.lost_with(())) or self.order != all_in_place
            self._extra_fields[source] = ExtraFields(source.corpus.meta, annotations, renumbered)
            self.side_files[source] = SideFiles(source, annotations, self._side_writer, request.include, renumbered)

    def write(self, job: Job, frames_per_shard: int) -> int:
        """Write the dataset, and return its number of frames."""
        check_space(self._folder, SPACE_MARGIN * sum(map(self._bytes_needed, self._sources)))
        with self._dataset_writer() as dataset:
            for source, run in itertools.groupby(self.order, lambda pair: pair[0]):
                indices = [index for _, index in run]
                with source.renumbering_errors():
                    prepared = prepare_episodes(source, indices, self._layout, self._formats, job, frames_per_shard)
                    for episode, clips in prepared:
                        self._add_episode(dataset, source, episode, clips)
            self._write_metadata()
            self._handover.write_files(dataset, self._sources[0], self._written, self._folder, self._notes)
            info = self._paths.removed(merged_info(self._extra_fields.values(), self._notes), "info.json")
            dataset.finish(info | {"splits": self.splits}, self._handover.statistics(dataset))
        if muted := sorted(self._muted | dataset.muted):
            self._notes.append(f"The sound in the videos of {some_of(muted)} is left out.")
        if self._paths.places:
            self._notes.append(f"Local paths are cut down to their last part in: {some_of(self._paths.places)}.")
        return dataset.frames

    def _bytes_needed(self, source: Source) -> float:
        size = sum(
            bytes_needed(
                source.corpus, source.episodes, list(map(source.renaming.old_name, self._videos)), whole_files=False
            )
        )
        return 2 * size if source.retimer else size  # retimed shards are checkpointed until the export ends

    def _dataset_writer(self) -> DatasetWriter:
        layout = self._written
        features = {key: self._paths.removed(dict(feature), "info.json") for key, feature in layout.features.items()}
        catalogs = [source.corpus.meta for source in self._sources]
        seconds = max(max(source.corpus.lengths.values()) / source.corpus.fps for source in self._sources)
        depth = [key for key in self._videos if is_depth(key, self._layout.features[key])]
        return DatasetWriter(
            self._folder,
            replace(layout, features=features),
            self._tasks.texts,
            given_statistics=stored_statistics(catalogs[0], depth),
            extra_fields=extra_field_types(catalogs) if layout.joined else None,
            longest=round(seconds * layout.fps * 2),
            bookkeeping={key: feature for key, feature in catalogs[0].features.items() if key in BOOKKEEPING},
        )

    def _add_episode(
        self, dataset: DatasetWriter, source: Source, episode: PreparedEpisode, copied: Mapping[str, Clip]
    ) -> None:
        index = episode.index
        rows = self._paths.removed_from_rows(
            source.renaming.rows(self._tasks.renumbered_rows(source, index, episode.rows))
        )
        clips = dict(copied)
        scratch = {camera: self._folder / f".{number}.mp4" for number, camera in enumerate(episode.encoded)}
        for camera, path in scratch.items():
            path.write_bytes(episode.encoded[camera])
            clips[camera] = whole_clip(path)
        for camera in map(source.renaming.old_name, self._videos):
            if camera not in clips and (clip := source.corpus.clip(index, camera)):
                clips[camera] = clip
        self.videos_copied += len(clips) - len(scratch)
        self.videos_encoded += len(scratch)
        self._muted.update(episode.muted)
        clock = annotation_clock(source.corpus, index, episode.clock)
        fields = self._extra_fields[source].add_episode(index, dataset.episodes, clock)
        fields = self._tasks.renumbered_fields(source, fields)
        fields = {key: self._paths.removed(value, f"the episodes' {key}") for key, value in fields.items()}
        self.side_files[source].add_episode(index, dataset.episodes, clock)
        renaming = self._renaming.after(source.renaming)
        self._proportions.add(fields)
        try:
            dataset.add(self._renaming.rows(rows), renaming.keys(clips), fields, renaming.keys(scratch))
        except (ValueError, av.FFmpegError, UnidentifiedImageError) as error:
            if isinstance(error, OSError) and error.errno and error.errno > 0:
                raise  # the output's disk failed, not the source
            cause = str(error).partition("\n")[0]
            message = f"its pictures or columns are damaged, or unlike those of the others ({cause})."
            raise DatasetError(message, episode=index) from error
        for path in scratch.values():
            path.unlink()

    def _write_metadata(self) -> None:
        for terms in self._terms:
            for name, content in terms.files.items():
                (self._folder / name).parent.mkdir(exist_ok=True)
                (self._folder / name).write_bytes(content)
        self._side_writer.write_tables()
        proportions = self._proportions.files()
        for side_files in self.side_files.values():
            side_files.recompute(proportions)
        for source, side_files in self.side_files.items():
            side_files.finish(self._renaming.after(source.renaming))
            notes = [*side_files.notes(), *self._extra_fields[source].notes(), *self._annotations[source].notes()]
            self._notes += map(source.note, notes)
        self._tasks.write_subtasks(self._folder)
        card = dataset_card(self._sources, self._terms, self._layout, self._paths, self._notes)
        (self._folder / CARD_FILE).write_text(card, encoding="utf-8", errors="replace")
        record = LocalPaths().removed(export_record(self._sources, self.order, self._written), RECORD_FILE)
        (self._folder / RECORD_FILE).write_text(json.dumps(record) + "\n", encoding="utf-8")
