"""Checks of the regions of `predict`: their probability, and that they are equal-tailed or of highest density."""

import numpy as np

from tests.generated.claims import Claim, Outcome, compare_values, decide_claim
from tests.generated.numerics import Estimate
from tests.generated.predictive import PredictiveReference
from tests.generated.public_api import call_verb, require_field

PROBABILITY_TOLERANCE = 2e-4


def check_tails(name, law, region, level):
    """Each tail of a continuous law holds (1 - level)/2. That of a count holds no more, and is as long as it can be."""
    low, high, tail = region.intervals[0][0], region.intervals[-1][1], (1 - level) / 2
    if not law.case.family.is_discrete:
        tails = law.estimate_probabilities([(-np.inf, low), (high, np.inf)])
        return compare_values(name, [tail, tail], tails, PROBABILITY_TOLERANCE / 2)
    tails, error = law.estimate_probabilities([(0, low - 1), (high + 1, np.inf), (0, low), (high, np.inf)])
    if not error.max() < 1e-3:
        return Claim(name, Outcome.UNCHECKED, f"tails {tails} ± {error}")
    margin = PROBABILITY_TOLERANCE + 10 * error.max()
    holds = tails[:2].max() <= tail + margin and tails[2:].min() >= tail - margin
    return decide_claim(name, holds, f"{region.intervals} has tails {tails[:2]}, and with its ends {tails[2:]}")


def check_highest_density(name, law, region, level):
    """No node outside the region has a higher density than one inside it, and no count in it is superfluous."""
    z, _ = law.build_grid(np.ravel(region.intervals), 1.0)
    coarse, fine = (law.compute_log_kernel(z, resolution) for resolution in (1.0, 1.4))
    is_inside = np.any([(z >= low) & (z <= high) for low, high in region.intervals], axis=0)
    is_accurate = np.abs(coarse - fine) < 1e-3
    if not (is_accurate & is_inside).any():
        return Claim(name, Outcome.UNCHECKED, f"no accurate node in {region.intervals}")
    if law.case.family.is_discrete:
        masses = np.exp(fine[is_inside] - law.compute_masses(np.zeros(0), 1.4)[2])
        if (remainder := masses[masses > masses.min() * 1.001].sum()) > level + 5e-3:
            return decide_claim(name, False, f"{region.intervals} holds {remainder} without its least likely count")
    excess = np.max(fine[is_accurate & ~is_inside], initial=-np.inf) - fine[is_accurate & is_inside].min()
    return decide_claim(name, excess < 5e-3, f"the log density is higher by {excess:.3g} outside {region.intervals}")


def check_improper(name, law):
    """The total mass of an improper law keeps growing with the extent of the grids."""
    (*_, narrow, _), (*_, wide, missing_mass) = (law.compute_masses(np.zeros(0), extent) for extent in (1.4, 2.0))
    detail = f"the log of the total mass is {narrow:.8g}, and {wide:.8g} on wider grids"
    if wide - narrow > 0.05 or abs(wide - narrow) + missing_mass < 1e-5:
        return decide_claim(name, wide - narrow > 0.05, detail)
    return Claim(name, Outcome.UNCHECKED, detail)


def check_prediction(reference, method):
    case, rng = reference.case, reference.create_generator(5)
    level, interval = float(rng.choice([0.8, 0.9, 0.95])), str(rng.choice(["equal-tailed", "highest-density"]))
    options = {"level": level, "interval": interval, "data": case.build_table(), "at": case.known_values}
    result = call_verb("predict", case.text, method, **options).methods[method]
    law = PredictiveReference(reference, method)
    if result.status == "does not exist" and law.is_reliable:
        yield check_improper(f"{method} improper", law)
        return
    region = require_field(result, "region")
    names = (f"{method} probability", f"{method} region")
    if not law.is_reliable:
        yield from (Claim(name, Outcome.UNCHECKED, f"no interior maximum; hsym {region.intervals}") for name in names)
        return
    probabilities = law.estimate_probabilities(region.intervals)
    total = Estimate(probabilities.value.sum(), probabilities.error.sum())
    # A region of counts need only reach the level.
    claimed = max(total.value, level) if case.family.is_discrete else level
    claim = compare_values(names[0], claimed, total, PROBABILITY_TOLERANCE)
    yield claim._replace(detail=claim.detail and f"{interval} {region.intervals}: {claim.detail}")
    if interval == "equal-tailed":
        yield check_tails(names[1], law, region, level)
    else:
        yield check_highest_density(names[1], law, region, level)
