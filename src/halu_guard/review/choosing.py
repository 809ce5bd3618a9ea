"""Which claims the detector is unsure of."""

from halu_guard.verdict.outcome import Verdict

# The detector is unsure between these two, as chosen with `benchmarks/reviewer.py band`.
UNSURE_FROM = 0.2
SURE_FROM = 0.8


def unsure_claims(verdict: Verdict, threshold: float) -> list[int]:
    """Their places, the most doubtful first. One that a reviewer could not clear is left out."""
    claims = verdict.claims
    # Doubts that no reviewer weighs may flag a reply together, and the likeliest is then named.
    bar = min(threshold, max(c.floor for c in claims)) if verdict.floor >= threshold else threshold
    places = [
        place
        for place, claim in enumerate(claims)
        if not claim.is_exact
        and claim.floor < bar
        and is_unsure(claim.doubt, is_flagged=claim.score >= threshold)
    ]
    return sorted(places, key=lambda place: -claims[place].doubt)


def is_unsure(doubt: float, *, is_flagged: bool) -> bool:
    """The band stretches to take in a user's threshold, wherever that lies."""
    return doubt < SURE_FROM if is_flagged else doubt >= UNSURE_FROM
