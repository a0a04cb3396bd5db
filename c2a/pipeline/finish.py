"""What follows a run's jobs: clearing out former runs, and recording the plan and the results."""

import json
import sys
from contextlib import suppress

from c2a.hashing import write_json
from c2a.job import RESULTS, file_name, job_id
from c2a.pipeline import fingerprints, versioning
from c2a.pipeline.publish import withdraw
from c2a.pipeline.state import State
from c2a.report.summary import summary
from c2a.stages.specs import VERSIONED
from c2a.stamps import verified

JOBS = RESULTS / "plan/jobs.json"


def clear_out(state: State, stage: str) -> None:
    """Withdraw what c2a published for runs that params.yaml no longer has. The stage's jobs are finished."""
    plan = state.plan
    # Other experiments may still need a dataset's maps, or a job that they share with this one.
    carried = {
        job_id(each) for run in state.last_reported if not plan.wants(run.experiment) for each in run.folders
    }
    scope = RESULTS / stage / ("" if plan.only is None else file_name(plan.only))
    for folder, stamp in state.store.published.items() if plan.only is None or stage != "embed" else ():
        is_own = stamp.name and folder == RESULTS / stamp.name
        is_needed = stamp.name in plan.publications or stamp.name == "report" or stamp.id in carried
        if is_own and not is_needed and folder.is_relative_to(scope):
            withdraw(folder, stamp)
    (RESULTS / stage).mkdir(parents=True, exist_ok=True)


def record_plan(state: State) -> None:
    """DVC's stages depend on these files, and so on all that the keys cover."""
    plan = state.plan
    for dataset in plan.packs.datasets.values():
        dataset.save(keep_other_splits=plan.only is not None)
    declared = {f"{file_name(name)}.json" for name in plan.packs.declarations}
    for path in fingerprints.FOLDER.glob("*.json"):
        if path.name not in declared and fingerprints.read_fingerprint(path):
            path.unlink()
    current = (
        each
        for each in plan.publications.values()
        if each in state.publications or each not in state.outdated
    )
    jobs = {each.name: [each.job.key, each.presented] for each in (*current, state.report)}
    with suppress(OSError, ValueError):
        if json.loads(JOBS.read_bytes()) == jobs:
            return
    write_json(JOBS, jobs, indent=0)


def unpulled_experiments(state: State, before: set[str]) -> list[str]:
    now = json.loads((RESULTS / "metrics.json").read_bytes())
    return [name for name in state.plan.experiments if name in before and name not in now]


def finish(state: State, reported_before: set[str]) -> None:
    for stage in VERSIONED:
        clear_out(state, stage)
    record_plan(state)
    present = [dataset for dataset in state.plan.packs.datasets.values() if dataset.reader]
    folders = [
        folder
        for each in present
        for folder in (
            [each.root / entry for entry in each.fingerprint.entries]
            if each.root.samefile(".")
            else [each.root]
        )
    ]
    if versioning.in_git():
        versioning.ignore_datasets(folders)
    if lost := unpulled_experiments(state, reported_before):
        print(
            f"The results of {', '.join(lost)} are not here, so dvc.lock is left as it is. Run"
            " `dvc pull --force` and then snakemake again; no finished job is lost by that.",
            file=sys.stderr,
        )
    else:
        versioning.commit(folders, state.store.hashes)
    for publication in state.outdated:  # hashed now, so that the next start is quick
        for folder in (publication.folder, publication.job.folder):
            verified(folder, state.store.hashes)
    state.store.hashes.save()
    print(summary(RESULTS), file=sys.stderr)


def reported_experiments() -> set[str]:
    with suppress(OSError, ValueError, TypeError):
        return set(json.loads((RESULTS / "metrics.json").read_bytes()))
    return set()
