"""Write LeRobot v3.0 and v2.1 datasets."""

from demosmith.corpus.lerobot.writing.layout import Layout, Version
from demosmith.corpus.lerobot.writing.writer import DatasetWriter
