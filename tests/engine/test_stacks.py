import tracemalloc

import attrs
import pytest

from bpkit.engine.plan import Trainee
from bpkit.engine.samples import Samples
from bpkit.engine.training import stacks, train
from bpkit.plugin import Adjustment, UpdateRule, param
from bpkit_adaptive import Adam, AdaptiveRate, Cosine, Rprop
from bpkit_evolution import GeneticAlgorithm, GreyWolf, ParticleSwarm, SparrowSearch
from bpkit_lm import BayesianLM, LevenbergMarquardt
from bpkit_momentum import Momentum
from bpkit_quasinewton import LBFGS
from bpkit_stopping import Goal, Gradient, Stall, Validation
from tests.engine.support import network, plan, stage, wave, weights_of
from tests.engine.test_resuming import assert_identical, saved

NETWORK = network(2, 5, 1)
FOLDS = [(wave(30, seed, noise=0.2), wave(10, 10 + seed)) for seed in range(4)]
PATIENCE = Validation(patience=4)
STAGES = {
    "lm": [stage(LevenbergMarquardt(), 30, PATIENCE, Goal(error=0.02))],
    "lm until stuck": [stage(LevenbergMarquardt(max_mu=0.5, mu=0.01), 30, weight_decay=1e-4)],
    "bayesian_lm": [stage(BayesianLM(), 40)],
    "rprop": [stage(Rprop(), 30, Stall(patience=2), Gradient(norm=0.02))],
    "adaptive": [stage(AdaptiveRate(rate=(0.3, 0.5), adapt_momentum=True), 30, PATIENCE)],
    "momentum": [stage(Momentum(), 30, PATIENCE, freeze=frozenset([1]))],
    "adam": [stage(Adam(rate=0.1), 30, PATIENCE, batch=8, schedules=(Cosine(),))],
    "ga": [stage(GeneticAlgorithm(population=4), 12, PATIENCE, freeze=frozenset([1]))],
    "pso": [stage(ParticleSwarm(population=4), 12, Goal(error=0.25))],
    "gwo": [stage(GreyWolf(population=4, bounds=(-1, 1)), 9)],
    "ssa": [stage(SparrowSearch(population=6, scouts=0.3), 9)],
    "stages": [stage(Rprop(), 9, PATIENCE), stage(LBFGS(), 2), stage(LevenbergMarquardt(), 5)],
}


def members(one, count, folds=FOLDS):
    return [Trainee(one, (n,), *folds[n % len(folds)]) for n in range(count)]


@pytest.mark.parametrize("name", STAGES)
def test_a_member_is_the_same_alone_in_a_stack_of_200_and_resumed(name):
    everyone, checkpoints = members(plan(NETWORK, *STAGES[name]), 200), []

    def watch(progress, snapshots):
        if progress.epoch == 7 and not checkpoints:
            checkpoints.append({n: saved(own) for n, own in snapshots().items()})

    together = train(everyone, watch)
    again = train([attrs.evolve(each, resume=checkpoints[0][n]) for n, each in enumerate(everyone)])
    assert len({weights_of(outcome).tobytes() for outcome in together.values()}) == 200
    for n in range(200):
        assert_identical(again[n], together[n])
    for n in range(0, 200, 23):
        assert_identical(train([everyone[n]])[0], together[n])


def test_populations_that_train_their_members_are_the_same_alone():
    first = stage(ParticleSwarm(population=3, train_epochs=2), 3, Validation(patience=1))
    everyone = members(plan(NETWORK, first, stage(LevenbergMarquardt(), 2)), 4)
    for n, outcome in train(everyone).items():
        assert_identical(train([everyone[n]])[0], outcome)


def test_members_with_more_weights_than_rows_are_the_same_alone():
    everyone = members(plan(network(2, 12, 1), stage(BayesianLM(), 20, PATIENCE)), 9)
    for n, outcome in train(everyone).items():
        assert_identical(train([everyone[n]])[0], outcome)


@pytest.mark.parametrize("options", [{}, {"batch": 8}])
def test_one_members_divergence_harms_no_other(options):
    (rows, held), one = FOLDS[0], plan(NETWORK, stage(Momentum(rate=0.1), 20, **options))
    sound = members(one, 5)
    wild = Trainee(one, (0,), Samples(rows.x, 1e200 * rows.y), held)
    outcomes = train([*sound[:2], wild, *sound[2:]])
    assert outcomes.pop(2).status == "diverged"
    for got, expected in zip(outcomes.values(), train(sound).values(), strict=True):
        assert got.status == "stopped"
        assert_identical(got, expected)


@attrs.frozen(kw_only=True)
class Warming(UpdateRule):
    """It cannot be recorded, and has a parameter that Python cannot hash."""

    name = "warming"
    stacks = True
    rates: dict[str, float] = param(doc="Early and late.")

    def update(self, w, g, memory, t):
        return w - self.rates["late" if t > 3 else "early"] * g, memory


def test_a_rule_that_cannot_be_recorded_trains_its_batches_one_network_at_a_time():
    rule = Warming(rates={"early": 0.01, "late": 0.1})
    everyone = members(plan(NETWORK, stage(rule, 3, batch=8)), 3)
    assert stacks(everyone) == [[0], [1], [2]]
    for n, outcome in train(everyone).items():
        assert_identical(train([everyone[n]])[0], outcome)


def test_a_schedule_sees_only_the_networks_that_go_on():
    sizes = set()

    @attrs.frozen
    class Looking:
        name = "looking"
        stacks = True

        def adjust(self, progress, state):
            assert len(progress.loss) == progress.epoch + 1
            assert len(progress.loss[-1]) == len(progress.gradient()) == len(progress.weights)
            sizes.add(len(progress.weights))
            return state, Adjustment()

    train(members(plan(NETWORK, stage(Rprop(), 30, PATIENCE, schedules=(Looking(),))), 8))
    assert len(sizes) > 2


def test_an_interrupt_keeps_every_members_best_weights():
    def watch(progress, snapshots):
        if progress.epoch == 12:
            raise KeyboardInterrupt

    outcomes = train(members(plan(NETWORK, *STAGES["lm"]), 40), watch)
    assert {outcome.status for outcome in outcomes.values()} == {"stopped", "interrupted"}
    for outcome in outcomes.values():
        assert outcome.loss == outcome.history["validation_loss"].min()


def test_memory_does_not_grow_with_the_number_of_members():
    def peak(count):
        everyone = members(
            plan(network(2, 20, 1), stage(LevenbergMarquardt(), 1)), count, [[wave(90)]]
        )
        tracemalloc.start()
        for stack in stacks(everyone):
            train([everyone[n] for n in stack])
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(2)  # Compiling takes more memory than any of them.
    # All the process's allocations are traced, so a one-off can fall in any single measurement.
    assert min(peak(1000), peak(1000)) < 1.5 * min(peak(250), peak(250))


@pytest.mark.parametrize("method", [GeneticAlgorithm, ParticleSwarm])
def test_a_population_can_be_scored_after_training(method):
    first = stage(method(population=8, train_epochs=5), 3)
    outcome = train(
        [Trainee(plan(NETWORK, first, stage(LevenbergMarquardt(), 5)), (0,), wave(30))]
    )[0]
    # The next stage repeats the winner's trial.
    assert outcome.history["best_fitness"][2] == outcome.history["loss"][-1]
    assert outcome.history["best_fitness"][2] < outcome.history["loss"][2] / 2
