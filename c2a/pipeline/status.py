"""`c2a status` and `c2a keep`, which both compare the planned jobs with the finished ones."""

import shutil
from collections.abc import Iterator

from c2a.config.params import read_datasets
from c2a.hashing import Hashes, digest, file_digest, write_json
from c2a.job import HASHES, PARAMS, STAMP, STORE, WORK
from c2a.pipeline.graph import Job, lineage
from c2a.pipeline.legacy import KEEPABLE, is_same_job
from c2a.pipeline.locks import lock
from c2a.pipeline.planner import Plan, PlannedRun
from c2a.pipeline.provenance import changed_files, provenance, read_provenance
from c2a.pipeline.runner import move_into_place
from c2a.pipeline.state import NO_RESULT, State, in_brief
from c2a.pipeline.store import Finished, Store, link_or_copy
from c2a.stages.specs import VERSIONED
from c2a.stamps import PROVENANCE, Stamp, read_stamp


def present_state() -> State:
    hashes = Hashes(HASHES)
    return State(Plan(hashes, lenient=True), Store(hashes))


def run_status(state: State, run: PlannedRun) -> str:
    waiting = [job for job in lineage(run.jobs.last) if job.stage.is_versioned and job not in state.done]
    if not waiting:
        kept = ", kept from earlier code" if state.is_kept(run) else ""
        return (
            "current"
            + kept
            + ("" if state.outdated.isdisjoint(run.publications) else ", but results/ is behind")
        )
    stages = ", ".join(name for name in VERSIONED if any(job.stage.name == name for job in waiting))
    own = {each.job: each for each in run.publications}
    reasons = dict.fromkeys(reason for job in waiting for reason in state.reasons(job, own[job]))
    if len(reasons) > 1:
        reasons.pop(NO_RESULT, None)
    return f"will run {stages}: {in_brief(list(reasons))}"


def status() -> Iterator[str]:
    state = present_state()
    for run in state.runs:
        yield f"{run.description.experiment}/{run.description.name}: {run_status(state, run)}"
    yield from (f"{name}: cannot be planned: {fault}" for name, fault in state.plan.faults.items())
    for dataset in state.plan.packs.datasets.values():
        if not dataset.reader:
            yield dataset.absence if dataset.instructions else dataset.stand_in_note
    if keepable(state):
        yield "For some of these only the code has changed. `c2a keep` would count their results as current."


def keepable(state: State) -> dict[Job, Finished]:
    """For each unfinished job, a finished one that differs only in its own code or its ancestors'."""
    waiting = [
        job for job in state.plan.graph.jobs.values() if job not in state.done and job.stage.is_versioned
    ]
    stages, found = {job.stage.name for job in waiting} - {"report"}, {}
    paths = sorted(
        (path for name in stages for path in STORE.glob(f"{name}/*/{STAMP}")),
        key=lambda each: each.stat().st_mtime,
    )
    candidates: dict[str, list[Stamp]] = {}
    # The published one is preferred, and after it the newest.
    for stamp in (*state.store.published.values(), *(read_stamp(path.parent) for path in reversed(paths))):
        if stamp:
            candidates.setdefault(stamp.key_without_code, []).append(stamp)
    for job in waiting:
        earlier = [each.id for each in candidates.get(job.key_without_code, []) if each.id != job.id]
        if not earlier and job.stage.name in KEEPABLE:
            legacy = (each.id for each in candidates.get("", []) if each.id.startswith(f"{job.stage.name}/"))
            earlier = [each for each in legacy if is_same_job(job, each)]
        if job.stage.name in stages and (
            finished := next(filter(None, map(state.store.find, earlier)), None)
        ):
            found[job] = finished
    return found


def keep() -> list[str]:
    """The names of the jobs that now count as current."""
    read_datasets(PARAMS)  # outside a project, make no lock
    with lock("project"):
        state = present_state()
        state.store.adopt()
        kept = keepable(state)
        for job, finished in kept.items():
            store_as(job, finished)
        return [state.title(job) for job in kept]


def store_as(job: Job, finished: Finished) -> None:
    now, before, stamp = provenance(job), read_provenance(finished), finished.stamp
    draft = WORK / f"{job.id}.kept"
    shutil.rmtree(draft, ignore_errors=True)
    write_json(draft / PROVENANCE, now.model_dump())
    for name in stamp.files.keys() - {PROVENANCE}:
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        link_or_copy(finished.path(name), draft / name)
    changes = sorted({*stamp.kept, *(changed_files(now, before) if before else ["version 0.1"])})
    Stamp(
        id=job.id,
        files=stamp.files | {PROVENANCE: file_digest(draft / PROVENANCE)},
        key_without_code=job.key_without_code,
        content=stamp.content or digest(stamp.files),
        parents_content=stamp.parents_content,
        kept=changes or ["the code of an earlier stage"],
        **{
            key: value
            for key, value in (stamp.model_extra or {}).items()
            if key not in ("settings", "parents")
        },
    ).write(draft)
    move_into_place(draft, job.folder)
