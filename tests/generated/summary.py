"""Counts of the outcomes in a list of records, and the floors that a run must meet."""

from collections import Counter, defaultdict

from tests.generated.claims import Outcome

MINIMUM_CHECKED_SHARE = 0.9
FAULTS = (Outcome.DISAGREES, Outcome.INTERNAL_ERROR)


def count_outcomes(records):
    return Counter(claim["outcome"] for record in records for claim in record["claims"])


def compute_checked_share(records):
    """Return the share of all claims, the unanswered included, that the reference confirmed or refuted."""
    counts = count_outcomes(records)
    return (counts[Outcome.AGREES] + counts[Outcome.DISAGREES]) / max(counts.total(), 1)


def list_failures(records):
    """Return one line for each fault, and one if the checked share is below its floor."""
    failures = [
        f"seed {record['seed']}, {claim['name']}: {claim['outcome']}: {claim['detail']}"
        for record in records
        for claim in record["claims"]
        if claim["outcome"] in FAULTS
    ]
    if (share := compute_checked_share(records)) < MINIMUM_CHECKED_SHARE:
        failures.append(f"the checked share is {share:.1%}, below {MINIMUM_CHECKED_SHARE:.0%}")
    return failures


def format_summary(records):
    counts_by_name, seeds_by_fault = defaultdict(Counter), defaultdict(list)
    for record in records:
        for claim in record["claims"]:
            counts_by_name[claim["name"]][claim["outcome"]] += 1
            if claim["outcome"] in FAULTS:
                seeds_by_fault[claim["outcome"], claim["name"], record["spec"]["layer"]].append(record["seed"])
    rows = [*sorted(counts_by_name.items()), ("all", count_outcomes(records))]
    lines = [f"{'claim':24}" + "".join(f"{outcome:>16}" for outcome in Outcome)]
    lines += [f"{name:24}" + "".join(f"{counts[outcome]:16}" for outcome in Outcome) for name, counts in rows]
    for (outcome, name, layer), seeds in sorted(seeds_by_fault.items()):
        lines.append(f"{outcome}: {name}, layer {layer}: seeds {','.join(map(str, sorted(seeds)))}")
    faulty_count = len({seed for seeds in seeds_by_fault.values() for seed in seeds})
    mean_seconds = sum(sum(record["seconds"].values()) for record in records) / max(len(records), 1)
    lines.append(
        f"{len(records)} cases, {faulty_count} with a fault; {compute_checked_share(records):.1%} of claims checked; "
        f"{mean_seconds:.2f} CPU seconds for each case"
    )
    return "\n".join(lines)
