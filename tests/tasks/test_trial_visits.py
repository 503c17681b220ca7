import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose
from truths.trials import VISITS, WARD, follow, missing_visits, until_death, ward, with_frailty

import ordinalis as od
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.simulating.prior_draws import draw_prior
from ordinalis.tasks.power.chains import TwoChains
from ordinalis.tasks.trial.moves import find_moves
from ordinalis.tasks.trial.patients import MISSED, Visits
from ordinalis.tasks.trial.protocol import Protocol
from ordinalis.tasks.trial.reading import read_patients
from ordinalis.tasks.trial.schedule import find_schedule, place_visits
from ordinalis.tasks.trial.transitions import TransitionRegression

QUICK = {"seed": 1, "threads": 1, "draws": 500}


def read(visits, adjust="", **options):
    protocol = Protocol("state", "arm", adjust, time="day", patient=("patient",))
    unset = dict.fromkeys(["control", "better", "levels", "missing", "schedule"])
    return protocol, read_patients(visits, protocol, **unset | {"absorbing": 0} | options)[0]


@pytest.fixture(scope="module")
def visits():
    return until_death(follow(np.random.default_rng(1), ward, 80, 4, 0.0)[0]).reset_index(drop=True)


def test_a_large_trial_finds_a_known_chain(tmp_path):
    visits, chances = follow(np.random.default_rng(1), ward, 6000, 6, 0.0)
    result = od.trial(until_death(visits), **VISITS, absorbing=0, **QUICK)
    found = result.occupancy
    assert list(found) == ["arm", "time", "level", "mean", "lower", "upper"]
    error = (found["upper"] - found["lower"]) / 3.92
    assert (np.abs(found["mean"] - chances.ravel()) <= 4.5 * error + 1e-9).all()
    assert error.max() < 0.01
    at_home = found.query("level == '3'").groupby("arm")["mean"].sum()
    gained = result.table.query("measure == 'time_difference' and level == '3'")["mean"].item()
    assert gained == pytest.approx(at_home["1"] - at_home["0"])
    result.save(tmp_path / "trial.fit")
    loaded = od.load(tmp_path / "trial.fit")
    pd.testing.assert_frame_equal(loaded.occupancy, found)
    assert str(loaded) == str(result) and len(loaded.plot.occupancy(stacked=True).axes) == 2


@pytest.mark.parametrize(("adjust", "tolerance"), [("", 1e-12), ("age", 1e-3)])
def test_occupancy_is_the_product_of_each_patients_own_matrices(visits, adjust, tolerance):
    protocol, patients = read(visits.assign(age=np.sin(visits["patient"])), adjust)
    regression = TransitionRegression(protocol, patients, patients.table)
    design = regression.design(free=True)
    values = {name: each / 4 for name, each in draw_prior(design, 8, 1).items()}
    values["coef"] = values["coef"].clip(-1, 1)
    parameters, size = Parameters(design.encoding, values, 0), len(patients.table)
    expected = [np.eye(4)[patients.visits.states[:, 0], :, None] * np.ones(8)]
    for day in range(1, 5):
        history = {"period": f"to visit {day}", "trend": [-0.5, 0, 0.25, 0.5][day - 1]}
        rows = patients.table.assign(arm="1", **history)
        matrices = [np.zeros((size, 4, 8)) + np.eye(4)[0, :, None]]
        for state in "123":
            matrices.append(Cases.of_table(parameters, rows.assign(previous=state)).probabilities())
        expected.append(np.einsum("njs,jnks->nks", expected[-1], matrices))
    found = regression.shares(parameters, np.arange(size))[1]
    assert_allclose(found, np.mean(expected, axis=1), atol=tolerance)


def test_patients_who_differ_widen_the_intervals():
    visits, _ = follow(np.random.default_rng(1), with_frailty(0.0, 0.0), 300, 16, 2.0)
    result = od.trial(until_death(visits), **VISITS, absorbing=0, **QUICK)
    ratio = np.log(result.table.iloc[0][["lower", "upper"]].astype(float))
    unwidened = result.fit.summary().loc["coef[arm[T.1]]", "sd"]
    assert np.ptp(ratio) / 3.92 > 1.15 * unwidened


@pytest.mark.parametrize("deaths_too", [False, True])
def test_missed_visits_leave_the_rate_of_death_as_it_is(deaths_too):
    rng = np.random.default_rng(1)
    visits, _ = follow(rng, lambda day, arm, frailty: ward(day, 0, frailty), 6000, 12, 0.0)
    states = read(until_death(missing_visits(deaths_too)(rng, visits)))[1].visits
    moves = find_moves(states)
    is_single = (moves.step == moves.origin + 1) & (moves.previous == 1)
    assert (moves.high[is_single] == 0).mean() == pytest.approx(WARD[0, 1, 0], abs=0.012)


def test_a_missed_visit_is_a_longer_move():
    states = np.array([[1, MISSED, 2, 2], [2, 0, 0, 0]])
    moves = find_moves(Visits(np.arange(4.0), states, np.array([True, False, False])))
    expected = [(0, 0, 2, 1, 2, 2), (0, 2, 3, 2, 2, 2), (1, 0, 1, 2, 0, 0), (0, 0, 1, 1, 1, 2)]
    assert list(zip(*moves, strict=True)) == expected


@given(st.lists(st.integers(8, 15), min_size=1, max_size=6), st.sampled_from([0, 3]))
@settings(derandomize=True, max_examples=20, deadline=None)
def test_the_schedule_is_found_through_early_and_late_visits(gaps, slack):
    planned, rng = np.cumsum([0, *gaps]), np.random.default_rng(0)
    patient, step = np.indices((200, len(planned))).reshape(2, -1)
    time = planned[step] + (step > 0) * rng.uniform(-slack, slack, len(step))
    never = np.zeros(len(time), bool)
    times = find_schedule(time, patient, never, 0.0)
    assert_allclose(times, planned, atol=slack / 3)
    assert (place_visits(times, time, patient, never) == step).all()


@pytest.mark.parametrize("attendance", [1, 0.7])
@pytest.mark.parametrize("offsets", [[-1, 0, 1], [-1, 0, 0, 1], [-2, -1, 0, 0, 1, 2]])
def test_the_days_of_a_window_are_one_visit(offsets, attendance):
    planned, rng = np.array([0, 1, 2, 7, 14, 28.0]), np.random.default_rng(0)
    patient, step = np.indices((400, len(planned))).reshape(2, -1)
    time = planned[step] + (step > 2) * rng.choice(offsets, len(step))
    came = (step == 0) | (rng.random(len(step)) < attendance)
    times = find_schedule(time[came], patient[came], np.zeros(came.sum(), bool), 0.0)
    assert_allclose(times, planned, atol=attendance < 1)


def test_patients_seen_in_alternate_weeks_keep_their_own_times():
    patient, step = np.indices((100, 3)).reshape(2, -1)
    time = 14.0 * step - 7 * (step > 0) * (patient % 2)
    assert find_schedule(time, patient, time < 0, 0.0).tolist() == [0, 7, 14, 21, 28]


def test_dates_are_reported_in_days(visits):
    dated = visits.assign(seen=pd.Timestamp(2024, 1, 1) + pd.to_timedelta(visits["day"], "D"))
    text = " ".join(str(od.trial(dated, **VISITS | {"time": "seen"}, absorbing=0, **QUICK)).split())
    assert "Up to day 4," in text and " days (95% interval" in text


def test_visits_are_not_taken_for_patients(visits):
    roles = {"outcome": "state", "arm": "arm"}
    with pytest.raises(od.DataError, match="80 values of 'patient', and each row would count"):
        od.trial(visits, **roles)
    # Here each site numbers its own patients.
    sites = visits.assign(patient=np.arange(len(visits)) % 40)
    assert od.trial(sites, **roles, **QUICK).arms["patients"].sum() == len(visits)


def test_a_death_between_visits_counts_at_the_next():
    time, is_end = np.array([0, 14, 16, 0, 3, 0, 13, 31.0]), np.isin(range(8), [2, 4, 7])
    steps = place_visits(np.array([0, 14, 28.0]), time, np.repeat([0, 1, 2], [3, 2, 3]), is_end)
    assert steps.tolist() == [0, 1, 2, 0, 1, 0, 1, 2]


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda v: v.sample(frac=1, random_state=0),
        lambda v: v.assign(day=pd.Timestamp(2024, 1, 1) + pd.to_timedelta(v.day + v.patient, "D")),
        lambda v: v.assign(day=("Day " + v["day"].astype(str)).replace("Day 0", "Baseline")),
        lambda v: v.assign(arm=v["arm"].where(v["day"] == 0)),
        lambda v: pd.concat([v, v.query("state == 0 and day < 4").assign(day=4)]),
    ],
)
def test_other_ways_of_writing_the_visits_read_the_same(visits, rewrite):
    plain, other = read(visits)[1], read(rewrite(visits))[1]
    assert (other.visits.states == plain.visits.states).all() and other.table.equals(plain.table)
    assert other.visits.times.tolist() == [0, 1, 2, 3, 4]


def test_impossible_records_name_the_patient(visits):
    death = visits.query("state == 0 and day < 4").iloc[[0]]
    who = f"patient {death['patient'].item()}\\b"
    with pytest.raises(od.DataError, match=f"{who}, who reached the absorbing state '0'"):
        read(pd.concat([visits, death.assign(day=9, state=2)]))
    with pytest.raises(od.DataError, match=f"two visits at day 0 for {who}"):
        read(pd.concat([visits, death.assign(day=0, state=2)]))
    with pytest.raises(od.DataError, match=f"changes between visits for {who}"):
        read(pd.concat([visits, death.assign(day=-1, state=2, arm=1 - death["arm"])]))
    with pytest.raises(od.DataError, match="'dead', which is not a level"):
        read(visits, absorbing="dead")


def test_a_death_that_was_not_declared_is_refused():
    visits = until_death(follow(np.random.default_rng(1), ward, 400, 6, 0.0)[0])
    with pytest.raises(od.DataError, match="pass it in `absorbing`"):
        read(visits, absorbing=None)


def test_a_planned_chain_has_the_time_gained_of_a_closed_form():
    # Each day 20% recover for good, or 1 in 3 at twice the odds.
    chains = TwoChains.of([[1, 0], [20, 80]], [0, 1], 5, None, 2, True, 0.5)
    days = np.arange(1, 6)
    assert chains.effect == pytest.approx((0.8**days - (2 / 3) ** days).sum())
    patients = chains.simulate(20_000, np.random.default_rng(1))
    recovered = pd.Series(patients.visits.states.sum(axis=1)).groupby(patients.arm.codes).mean()
    assert recovered[1] - recovered[0] == pytest.approx(chains.effect, abs=0.11)


def test_power_finds_a_large_gain_in_time():
    plan = {"control": WARD[0], "baseline": [0, 1, 1, 0], "visits": 6, "odds_ratio": 4, "n": 300}
    result = od.power(**plan, simulations=2, **QUICK)
    assert result.table["power"].item() == 1 and "time gained at 4 or better" in str(result)
    for change, message in {"baseline": "both `visits`", "control": "square table"}.items():
        with pytest.raises(od.OrdinalisError, match=message):
            od.power(**plan | {change: None})


def test_power_uses_the_priors_given():
    plan = {"control": [1, 2, 1], "odds_ratio": 4, "n": 200, "simulations": 2}
    for prior in ({"priors": {"coef": od.Normal(0, 0.01)}}, {"sceptical": np.exp(0.0196)}):
        table = od.power(**plan, **prior, **QUICK).table
        assert table["power"].item() == 0
        assert table["width"].item() == pytest.approx(0.0392, rel=0.15)
