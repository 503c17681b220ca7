"""Write the simulated example files. No row describes a real product, person or patient.

Run `python examples/simulate.py [FOLDER]`. The seeds are fixed, so the files come out the same.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import ordinalis as od

# name: quality, polarisation, number of ratings
PRODUCTS = {
    "Cast iron pan": (1.9, 0.7, 420),
    "Chef's knife": (1.5, 0.8, 260),
    "Pour-over kettle": (1.1, 0.9, 150),
    "Espresso maker": (1.6, 2.8, 380),
    "Rice cooker": (0.5, 0.6, 310),
    "Stand mixer": (0.9, 1.2, 90),
    "Bread tin": (0.2, 0.8, 45),
    "Smart toaster": (-0.4, 2.2, 200),
    "Salad spinner": (-0.3, 0.7, 120),
    "Garlic press": (-1.0, 1.0, 70),
    "Egg slicer": (-1.9, 0.9, 60),
}
AGREEMENT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
# question: location with the old design, then the new design's shift and spread
QUESTIONS = {
    "The app is easy to use": (0.0, 1.0, 1.0),
    "I can find what I need": (-0.4, 0.5, 1.0),
    "I like how it looks": (0.3, 0.0, 2.2),
    "I would recommend it": (0.6, 0.1, 1.0),
}


def answers(
    rng: np.random.Generator, cuts: list[float], location: np.ndarray, scale: ArrayLike = 1.0
) -> np.ndarray:
    """Return a level, from 0, for each location."""
    return np.searchsorted(cuts, location + scale * rng.logistic(size=len(location)))


def ratings() -> pd.DataFrame:
    """Star ratings of kitchen products, one of which has a single five-star review."""
    rng = np.random.default_rng(1)
    rows = [("Pasta roller", 5)]
    for name, (quality, spread, count) in PRODUCTS.items():
        stars = 1 + answers(rng, [-2.8, -1.8, -0.7, 0.8], np.full(count, quality), spread)
        rows += [(name, star) for star in stars]
    return pd.DataFrame(rows, columns=["product", "stars"]).iloc[rng.permutation(len(rows))]


def survey() -> pd.DataFrame:
    """The same 120 people answer four questions about an old and a new design."""
    rng, people = np.random.default_rng(2), 120
    person, is_new = np.repeat(np.arange(people), 2), np.tile([False, True], people)
    table = pd.DataFrame({"person": person + 1, "design": np.where(is_new, "redesign", "original")})
    leaning = rng.normal(0, 1.3, people)[person]
    for question, (location, shift, spread) in QUESTIONS.items():
        centre, scale = location + shift * is_new + leaning, np.where(is_new, spread, 1)
        chosen = np.array(AGREEMENT)[answers(rng, [-2.8, -1.2, 0.2, 2.2], centre, scale)]
        table[question] = np.where(rng.random(len(table)) < 0.02, "", chosen)
    return table


def trial() -> pd.DataFrame:
    """A two-arm trial with a disability score from 0 (best) to 6, and a true odds ratio of 1.7."""
    rng, size = np.random.default_rng(3), 400
    age, treated = rng.normal(70, 10, size).round(), rng.permutation(size) % 2 == 1
    location = 0.05 * (age - 70) - np.log(1.7) * treated
    score = answers(rng, [-2.4, -1.3, -0.5, 0.3, 1.2, 1.8], location)
    arm = np.where(treated, "treatment", "control")
    columns = {"patient": np.arange(size) + 1, "arm": arm, "age": age.astype(int), "score": score}
    return pd.DataFrame(columns)


def visits() -> pd.DataFrame:
    """The daily state of 160 patients in hospital, until death or day 14. Some days are missed."""
    rng, size, rows = np.random.default_rng(5), 160, []
    names = np.array(["dead", "ventilated", "in hospital", "at home"])
    patient, state = np.arange(size), rng.integers(1, 3, size)
    frailty = rng.normal(0, 0.5, size)
    for day in range(15):
        arm = np.where(patient % 2, "treatment", "control")
        columns = {"patient": patient + 1, "arm": arm, "day": day, "state": names[state]}
        is_recorded = (rng.random(len(state)) > 0.05) | (state == 0) | (day == 0)
        rows.append(pd.DataFrame(columns)[is_recorded])
        patient, state = patient[state > 0], state[state > 0]
        location = 3.5 * state + 0.5 * (patient % 2) - frailty[patient]
        state = answers(rng, [0.7, 4.8, 8.9], location)
    return pd.concat(rows).sort_values(["patient", "day"])


def give_n() -> pd.DataFrame:
    """Give-N trials of 24 children, with a bowl of 15 toys."""
    trials = od.simulate_give_n(24, toys=15, seed=4).drop(columns="true_stage")
    return trials.assign(age=trials["age"].round().astype(int))


def questionnaire() -> pd.DataFrame:
    """Items on calmness and drive. C2 and C5 are reversed, and C4 is easier in translation."""
    rng, size = np.random.default_rng(5), 600
    is_translated = rng.permutation(size) < 250
    traits = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], size)
    traits[:, 0] += 0.4 * (is_translated - is_translated.mean())
    language = np.where(is_translated, "translated", "original")
    table = pd.DataFrame({"person": np.arange(size) + 1, "language": language})
    loadings = {"C": [2.0, -1.5, 1.2, 1.7, -2.2, 0.9], "D": [1.8, 2.2, 1.3]}
    for trait, (letter, own) in zip(traits.T, loadings.items(), strict=True):
        for number, loading in enumerate(own, start=1):
            location = loading * trait + rng.normal(0, 0.5)
            if f"{letter}{number}" == "C4":
                location += is_translated
            chosen = pd.Series(1 + answers(rng, [-2.8, -1.0, 0.6, 2.6], location), dtype="Int64")
            table[f"{letter}{number}"] = chosen.mask(rng.random(size) < 0.02)
    return table


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent)
    for make in (ratings, survey, trial, visits, give_n, questionnaire):
        make().to_csv(folder / f"simulated_{make.__name__}.csv", index=False, lineterminator="\n")
