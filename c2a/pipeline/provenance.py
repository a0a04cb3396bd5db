"""What a job was made from, in words that a person knows, and how that differs from a planned job."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import BaseModel

from c2a.config.run import Run
from c2a.hashing import digest
from c2a.pipeline.graph import Job
from c2a.pipeline.store import Finished, Store
from c2a.stages.specs import PackImagesConfig, PackMasksConfig
from c2a.stamps import PROVENANCE

MOST_LISTED = 2000  # files of a pack; of a larger one, a change is noticed but not counted
READING = {"image": "the bands or range", "mask": "the class mapping"}


class Listing(BaseModel):
    dataset: str
    kind: str
    reading: str  # a hash of the settings under which the files are decoded
    content: str
    files: dict[str, str] | None

    def changes(self, earlier: "Listing") -> Iterator[str]:
        if self.reading != earlier.reading:
            yield f"{READING[self.kind]} of {self.dataset} changed"
        if self.files is not None and earlier.files is not None:
            now, before = self.files, earlier.files
            counts = {
                "changed": sum(before.get(name, content) != content for name, content in now.items()),
                "added": len(now.keys() - before.keys()),
                "removed": len(before.keys() - now.keys()),
            }
            for verb, count in counts.items():
                if count:
                    yield f"{count} {self.kind}{'s' * (count > 1)} {verb} in {self.dataset}"
        elif self.content != earlier.content:
            yield f"{self.kind}s changed in {self.dataset}"


class Provenance(BaseModel):
    """Packs stay on one machine, so a job's provenance covers the packs that it reads."""

    config: dict[str, Any]
    settings: dict[str, Any]  # those of params.yaml, by their dotted keys
    code: dict[str, str] = {}
    data: dict[str, Listing] = {}
    parents: dict[str, str] = {}


def flattened(section: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        yield from flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def settings_of(run: Run, keys: tuple[str, ...]) -> dict[str, Any]:
    dump = run.model_dump(mode="json")
    dump["methods"] = {run.method: dump["methods"][run.method]}
    return {key: value for key, value in flattened(dump) if key in keys or key.partition(".")[0] in keys}


@cache
def listing(job: Job) -> Listing | None:
    config, records = job.config, job.subset.records if job.subset else []
    if isinstance(config, PackImagesConfig):
        kind, reading, files = (
            "image",
            digest(config.intensity),
            {each.name: each.image[:8] for each in records},
        )
    elif isinstance(config, PackMasksConfig):
        kind, reading = "mask", digest([config.mask_key, config.positions])
        files = {each.name: str(each.mask)[:8] for each in records}
    else:
        return None
    assert job.subset
    listed = files if len(files) <= MOST_LISTED else None
    return Listing(
        dataset=job.subset.dataset.name, kind=kind, reading=reading, content=digest(files), files=listed
    )


def local_ancestors(job: Job, prefix: str = "") -> Iterator[tuple[str, Job]]:
    """Its parents, and through those that are not versioned, theirs."""
    for role, parent in job.parents.items():
        yield prefix + role, parent
        if not parent.stage.is_versioned:
            yield from local_ancestors(parent, f"{prefix}{role}/")


def provenance(job: Job) -> Provenance:
    settings = settings_of(job.run, job.stage.settings) if job.run else {}
    found = Provenance(config=job.config.model_dump(mode="json"), settings=settings, code=job.code.files)
    for role, parent in local_ancestors(job):
        if parent.stage.is_versioned:
            found.parents[role] = parent.id
        else:
            found.code = found.code | parent.code.files
            found.data |= {role: files} if (files := listing(parent)) else {}
    return found


def read_provenance(finished: Finished | None) -> Provenance | None:
    if not finished or PROVENANCE not in finished.stamp.files:
        return None
    return Provenance.model_validate(json.loads(finished.path(PROVENANCE).read_bytes()))


def changed_files(now: Provenance, before: Provenance) -> list[str]:
    return sorted(name for name in now.code | before.code if now.code.get(name) != before.code.get(name))


def shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def differences(job: Job, earlier_id: str, store: Store) -> list[str]:
    """How the job differs from an earlier one, through all its ancestors."""
    if not (before := read_provenance(store.find(earlier_id))):
        is_whole = store.find(earlier_id)
        return [
            "c2a 0.1 made the last result"
            if is_whole
            else f"the last result of {job.stage.name} is not whole"
        ]
    now = provenance(job)
    data = [
        change
        for role, each in now.data.items()
        if role in before.data
        for change in each.changes(before.data[role])
    ]
    code = [f"{name} changed" for name in changed_files(now, before)]
    inherited = [
        change
        for role, parent in local_ancestors(job)
        if parent.stage.is_versioned and before.parents.get(role, parent.id) != parent.id
        for change in differences(parent, before.parents[role], store)
    ]
    settings = [
        f"{key} {shown(before.settings[key])} -> {shown(value)}"
        if key in before.settings
        else f"{key} is new"
        for key, value in now.settings.items()
        if key not in before.settings or before.settings[key] != value
    ]
    config = [f"its {key} changed" for key, value in now.config.items() if before.config.get(key) != value]
    # Settings explain a changed config best, but cannot explain one that follows from a dataset.
    found = [*(settings or config * (not data)), *data, *code, *inherited]
    return list(dict.fromkeys(found)) or ["its inputs changed"]
