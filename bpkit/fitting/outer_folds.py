"""Testing a run on outer folds: the whole run is made again without each fold's rows."""

import contextlib
from collections.abc import Iterator, Sequence

import attrs

from bpkit.analysis.sampling import sample
from bpkit.data.dataset import Dataset
from bpkit.errors import BpkitError, OutputError
from bpkit.fitting.checkpoints import Checkpoints, dataset_digest
from bpkit.fitting.intervals import MOST_ROWS, with_intervals
from bpkit.fitting.job import Job, make_job
from bpkit.fitting.resolution import resolved
from bpkit.fitting.run import Run
from bpkit.fitting.start import learned_checksums
from bpkit.fitting.training import Options, run_jobs
from bpkit.messages import Note
from bpkit.model.envelope import Envelope
from bpkit.model.model import Model
from bpkit.plugin.registry import Registry
from bpkit.spec.documents import to_document
from bpkit.spec.loading import Loaded
from bpkit.spec.models import Spec

FEWEST_FOLDS = 5
"""Fewer are too far from the model, so they count as this many when its intervals are narrowed."""


def outer_jobs(asked: Spec, job: Job, registry: Registry) -> list[Job | None]:
    """A job for each outer fold, or None where the spec cannot run without that fold's rows.

    `asked` is the spec before its defaults were filled in, so that each fold chooses its own.
    """
    folds, jobs = job.dataset.outer_folds(asked.seed), list[Job | None]()
    if folds and not asked.bare and asked.ensemble:
        asked = _before_the_recipe(asked, job, registry)
    for rest, test in folds:
        try:
            dataset = job.dataset.holding_out(rest, test, asked.seed)
            if len(dataset.test):
                jobs.append(make_job(fold_spec(asked, dataset), dataset, registry))
        except BpkitError:
            jobs.append(None)
    return jobs


def fold_spec(spec: Spec, dataset: Dataset) -> Spec:
    """`spec` for a part of the rows, which may not fill all its ensemble's folds."""
    ensemble = spec.ensemble
    if ensemble and ensemble.folds:
        with contextlib.suppress(BpkitError):
            count = len(dataset.folds(ensemble.folds, spec.seed, dataset.train))
            used = ensemble.used_folds and min(ensemble.used_folds, count)
            ensemble = attrs.evolve(ensemble, folds=count, used_folds=used)
    return attrs.evolve(spec, ensemble=ensemble)


def run_scored(job: Job, outer: Sequence[Job | None], options: Options) -> Run:
    """Train a job with its outer folds, and give its model intervals."""
    folds, own = [fold for fold in outer if fold], options.checkpoints
    folders = [own and _folder_of(fold, own) for fold in folds]
    result, *others = run_jobs([job, *folds], [own, *folders], options)
    assert result
    tested = tuple(fold for fold in others if fold)
    quiet = result.interrupted and not tested
    remarks = (*result.remarks, *(() if quiet else _missing_folds(len(tested), len(outer))))
    data = job.dataset
    rows = data.train[sample(len(data.train), MOST_ROWS)]
    envelope = Envelope.around(data.columns, data.x[rows])
    model = attrs.evolve(result.model, checksums=learned_checksums(data), envelope=envelope)
    result = attrs.evolve(result, model=model, outer_folds=tested, remarks=remarks)
    return _with_intervals(result, job.start)


def refitted_folds(loaded: Loaded, dataset: Dataset, checkpoints: Checkpoints) -> list[Run]:
    """The outer folds of a saved run. Only those that its checkpoints lack are trained again."""
    if not dataset.data.split.cross_validate:
        return []
    job = make_job(loaded.spec, dataset, loaded.registry)
    folds = [fold for fold in outer_jobs(loaded.spec, job, loaded.registry) if fold]
    if not folds:
        return []
    try:
        results = run_jobs(folds, [_folder_of(fold, checkpoints) for fold in folds], Options())
    except OutputError:
        results = run_jobs(folds, [None] * len(folds), Options())
    return [result for result in results if result]


def _folder_of(fold: Job, checkpoints: Checkpoints) -> Checkpoints:
    return checkpoints.within(f"fold-{dataset_digest(fold.dataset)[:16]}")


def _before_the_recipe(spec: Spec, job: Job, registry: Registry) -> Spec:
    """The bare spec, if `spec` is just what the recipe makes of it, as a saved spec.json is."""
    bare = Spec(seed=spec.seed, data=spec.data)
    with contextlib.suppress(BpkitError):
        if to_document(resolved(bare, job.dataset, job.train, registry).written) == to_document(
            job.spec
        ):
            return bare
    return spec


def _missing_folds(tested: int, count: int) -> Iterator[Note]:
    if tested < count:
        yield Note(
            "missing_folds",
            "Only {tested} of the {count} outer folds gave a model, and the test score leaves out "
            "the rows of the others.",
            tested=tested,
            count=count,
        )


def _with_intervals(result: Run, start: Model | None) -> Run:
    data = result.dataset
    names = ["test"] * bool(result.outer_folds) + ["out_of_fold", "validation"]
    held = next((result.splits[name] for name in names if name in result.splits), None)
    if data.columns.classes or held is None:
        return result
    if start and data.precedent and data.precedent.seen(data.x, data.y, held[0]).any():
        # Errors on rows that the start learned from would make the intervals too narrow.
        kept = attrs.evolve(result.model, residuals=start.residuals, intervals=start.intervals)
        return attrs.evolve(result, model=kept)
    return attrs.evolve(result, model=with_intervals(result.model, data, *held, _lacked(result)))


def _lacked(result: Run) -> float:
    """The share of the rows that each fold lacked, where having them is known to lower the error.

    That is not known of a network that may overfit, or of rows from a later time or a new group.
    """
    ensemble, split = result.spec.ensemble, result.dataset.data.split
    shuffled = split.order == "random" and split.group is None
    if not (ensemble and ensemble.folds and ensemble.refit and shuffled):
        return 0
    return 1 / max(len(result.outer_folds) or ensemble.folds, FEWEST_FOLDS)
