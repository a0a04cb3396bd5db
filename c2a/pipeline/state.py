"""A plan set against what is finished: which jobs have to run, and why. Nothing here changes a result."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from c2a.errors import UserError
from c2a.job import RESULTS, file_name, job_id
from c2a.pipeline.graph import Job, lineage
from c2a.pipeline.legacy import legacy_runs
from c2a.pipeline.planner import Plan, PlannedRun
from c2a.pipeline.provenance import differences, read_provenance
from c2a.pipeline.publish import Publication
from c2a.pipeline.store import Store
from c2a.report.description import RunDescription
from c2a.stages.specs import ReportConfig, ReportInputs
from c2a.stamps import Stamp

MOST_REASONS = 6
NO_RESULT = "it has no result yet"


class State:
    def __init__(self, plan: Plan, store: Store, is_forced: Callable[[Job], bool] = lambda _: False) -> None:
        self.plan, self.store, self.is_forced = plan, store, is_forced
        self.runs = [run for run in plan.runs if plan.wants(run.description.experiment)]
        self.wanted = set(lineage(job for run in self.runs for job in run.jobs.last))
        self.forced: set[Job] = set()
        self.done: dict[Job, Stamp] = {}
        for job in list(plan.graph.jobs.values()):
            self.assess(job)
        self.outdated = {each for each in plan.publications.values() if not self.is_published(each)}
        self.last_reported = [] if plan.only is None and not plan.faults else self.read_last_report()
        self.report = Publication("report", self.plan_report())
        self.wanted.add(self.report.job)
        self.assess(self.report.job)
        self.outdated |= set() if self.is_published(self.report) else {self.report}
        self.publications = list(dict.fromkeys(each for run in self.runs for each in run.publications))

    def assess(self, job: Job) -> None:
        if job in self.wanted and (self.is_forced(job) or not self.forced.isdisjoint(job.parents.values())):
            self.forced.add(job)
        elif (finished := self.store.find(job.id)) and not self.remade_parents(job, finished.stamp):
            self.done[job] = finished.stamp

    def remade_parents(self, job: Job, stamp: Stamp) -> list[Job]:
        """A GPU's results differ from run to run, and a score must be that of the saved model."""
        return [
            parent
            for role, parent in job.parents.items()
            if job.stage.follows_content
            and parent.stage.is_versioned
            and (parent not in self.done or self.done[parent].content != stamp.parents_content.get(role))
        ]

    def is_published(self, publication: Publication) -> bool:
        finished, published = self.done.get(publication.job), self.store.published.get(publication.folder)
        return bool(finished and publication.is_current(published, finished, self.store.hashes))

    def refuse_users_folder(self, publication: Publication) -> None:
        stamp = self.store.published.get(publication.folder)
        if stamp and stamp.name not in (None, publication.name) and stamp.id != publication.job.id:
            raise UserError(
                f"{publication.folder} is your copy of {RESULTS / str(stamp.name)}, and a run now has"
                " that name. Rename the copy."
            )

    def is_kept(self, run: PlannedRun) -> bool:
        return any(job in self.done and self.done[job].kept for job in lineage(run.jobs.last))

    def plan_report(self) -> Job:
        runs = [run for name in self.plan.experiments for run in self.described(name)]
        folders = {job_id(folder): folder for run in runs for folder in run.folders}
        return self.plan.graph.add("report", ReportConfig(runs=runs), ReportInputs(jobs=folders))

    def described(self, experiment: str) -> Iterator[RunDescription]:
        """An experiment that is neither run nor current stays as the last report has it."""
        runs = [run for run in self.plan.runs if run.description.experiment == experiment]
        is_current = runs and all(self.outdated.isdisjoint(run.publications) for run in runs)
        if self.plan.wants(experiment) or is_current:
            yield from (run.description.model_copy(update={"kept": self.is_kept(run)}) for run in runs)
            return
        for run in self.last_reported:
            if run.experiment == experiment and all(self.store.find(job_id(each)) for each in run.folders):
                yield run.model_copy(update={"outdated": True})

    def read_last_report(self) -> list[RunDescription]:
        if stamp := self.store.published.get(RESULTS / "report"):
            with suppress(KeyError, ValueError):
                made_from = read_provenance(self.store.find(stamp.id))
                return ReportConfig(**made_from.config).runs if made_from else legacy_runs(stamp)
        return []

    def reasons(self, job: Job, publication: Publication | None = None) -> list[str]:
        """Why a job that is not done has to run."""
        if job in self.forced:
            return ["it is forced"]
        if not job.stage.is_versioned:
            return ["another job needs it"]
        if job is self.report.job:
            return ["it does not show the present runs"]
        if finished := self.store.find(job.id):
            remade = self.remade_parents(job, finished.stamp)
            return [f"{self.title(parent)} is made again" for parent in remade]
        folder = (publication or self.plan.first_publication[job]).folder
        if not (earlier := self.store.published.get(folder)):
            return [NO_RESULT]
        if earlier.id == job.id:
            return [
                f"{folder / name} was altered, and no whole copy is left"
                for name in earlier.altered(folder, self.store.hashes)
            ]
        return differences(job, earlier.id, self.store)

    def title(self, job: Job) -> str:
        if job in self.plan.first_publication:
            return self.plan.first_publication[job].name
        if job.subset:
            return f"{job.stage.name}/{file_name(job.subset.dataset.name)}/{job.subset.label}"
        return (
            "report/all"
            if job is self.report.job
            else f"{job.stage.name}/{file_name(job.run.target if job.run else '')}"
        )


def in_brief(reasons: list[str]) -> str:
    more = f", and {len(reasons) - MOST_REASONS} more changes" if len(reasons) > MOST_REASONS else ""
    return ", ".join(reasons[:MOST_REASONS]) + more
