"""The demo's scenes: drawn into `root` on first use, and then read like any other folder."""

import tempfile
from pathlib import Path

from c2a.config.datasets import Dataset, Split
from c2a.data import scenes
from c2a.data.formats import folder

COUNTS = {"train": 60, "val": 20}


class Reader(folder.Reader):
    def __init__(self, name: str, declared: Dataset) -> None:
        assert declared.scene
        root = Path(declared.root).expanduser()
        if not root.exists():
            root.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=root.parent) as draft:
                scenes.write_scenes(Path(draft, "scenes"), declared.scene, COUNTS)
                Path(draft, "scenes").rename(root)
        layout = {split: Split(images=f"images/{split}", masks=f"masks/{split}") for split in COUNTS}
        classes = {label: [index] for index, label in enumerate(scenes.CLASSES[declared.scene])}
        super().__init__(name, declared.model_copy(update={**layout, "classes": declared.classes or classes}))
