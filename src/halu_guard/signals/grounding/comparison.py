"""Compare a claim's words, names, values and record fields with what the sources hold."""

import re
from dataclasses import dataclass, field
from itertools import groupby

from spacy.tokens import Doc

from halu_guard.signals.grounding.corpus import Corpus, Passage
from halu_guard.text.claims import Claim
from halu_guard.text.quantities import CALENDAR, Quantity, find_quantities, weekdays_spanned
from halu_guard.text.sentences import Range
from halu_guard.text.words import Word, find_words, ngrams, vocabulary

_CLAUSE_BREAK = re.compile(r"[;.]|\b(?:but|however|although|while|though|and (?:it|they|is|has))\b")
_REFERENCE = re.compile(r"\b(?:passage|source|document|step|option|method)s? #?$", re.I)
_NOT_NAMES = frozenset("DATE TIME PERCENT MONEY QUANTITY ORDINAL CARDINAL".split())


@dataclass
class Comparison:
    """Features for the verdict, and the words at fault as ranges in the claim's text."""

    features: dict[str, float] = field(default_factory=dict)
    clashing: list[Range] = field(default_factory=list)
    absent: list[Range] = field(default_factory=list)


def compare(claim: Claim, doc: Doc, corpus: Corpus, best: list[int], asked: set[str]) -> Comparison:
    """`best` ranks the claim's evidence, and `asked` holds the stems of the user's question."""
    result = Comparison()
    evidence = [corpus.passages[place] for place in best]
    said = find_words(claim.statement)
    # Citations and markup are in the text but not in the statement, and are not compared.
    stated = {word.stem for word in said}
    located = [word for word in find_words(claim.text) if word.stem in stated]
    known = _known(said, corpus)
    _compare_words(result, said, known, corpus, evidence, asked)
    _compare_names(result, doc, located, known, evidence)
    _compare_quantities(result, claim, corpus, evidence)
    _compare_fields(result, claim.text, located, corpus)
    if not result.absent:
        result.absent = _new_phrases(located, known)
    return result


def _known(words: list[Word], corpus: Corpus) -> set[str]:
    known = {word.stem for word in words if word.stem in corpus.holding}
    return known.union(*(pair for pair in ngrams(words, 2) if "".join(pair) in corpus.holding))


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 0.0


def _new_runs(words: list[Word], known: set[str]) -> list[list[Word]]:
    runs = groupby((word for word in words if word.content), lambda word: word.stem in known)
    return [list(run) for is_known, run in runs if not is_known]


def _new_phrases(words: list[Word], known: set[str]) -> list[Range]:
    return [(run[0].start, run[-1].end) for run in _new_runs(words, known)]


def _compare_words(
    result: Comparison,
    words: list[Word],
    known: set[str],
    corpus: Corpus,
    evidence: list[Passage],
    asked: set[str],
) -> None:
    content = {word.stem for word in words if word.content}
    new = content - known
    near = set().union(*(passage.vocabulary for passage in evidence))
    first = evidence[0].vocabulary if evidence else set()
    negated = any(word.negation for word in words)
    first_negated = any(word.negation for passage in evidence[:1] for word in passage.words)
    result.features |= {
        "content_words": len(content),
        "new_words": len(new),
        "new_share": _share(len(new), len(content)),
        "unasked_words": len(new - asked),
        "unasked_share": _share(len(new - asked), len(content)),
        "asked_share": _share(len(content & asked), len(content)),
        "new_run": max(map(len, _new_runs(words, known | asked)), default=0),
        "beyond_evidence": _share(len(content - near), len(content)),
        "beyond_first": _share(len(content - first), len(content)),
        "negated": negated,
        "negation_differs": negated != first_negated,
    }
    for size in (2, 3, 4):
        grams = ngrams(words, size)
        result.features[f"new_{size}grams"] = _share(len(grams - corpus.ngrams), len(grams))


def _compare_names(
    result: Comparison, doc: Doc, words: list[Word], known: set[str], evidence: list[Passage]
) -> None:
    near = set().union(*(passage.vocabulary for passage in evidence))
    token_at = {token.idx: token for token in doc}
    tagged = [
        (word, token_at[word.start]) for word in words if word.content and word.start in token_at
    ]
    names = [
        word
        for word, token in tagged
        if token.text[0].isupper()
        and token.ent_type_ not in _NOT_NAMES
        and (token.pos_ == "PROPN" or token.ent_type)
    ]
    new = [word for word in names if word.stem not in known]
    result.absent += _new_phrases([w for w in words if w in new or w.stem in known], known)
    result.features |= {
        "names": len(names),
        "new_names": len(new),
        "distant_names": sum(word.stem in known - near for word in names),
    }
    for tag in ("NOUN", "VERB", "ADJ"):
        count = sum(token.pos_ == tag and word.stem not in known for word, token in tagged)
        result.features[f"new_{tag.lower()}s"] = count


def _compare_quantities(
    result: Comparison, claim: Claim, corpus: Corpus, evidence: list[Passage]
) -> None:
    text = claim.statement
    said = [q for q in find_quantities(text) if not _REFERENCE.search(text[: q.start])]
    said += weekdays_spanned(text, said)
    near = [quantity for passage in evidence for quantity in passage.quantities]
    unmatched = [q for q in said if not any(q.follows_from(other) for other in near)]
    new = [q for q in unmatched if not any(q.follows_from(other) for other in corpus.quantities)]
    # A rival is a value of the closest evidence that the claim does not account for otherwise.
    rivals = [
        other
        for passage in evidence[:2]
        for other in passage.quantities
        if not any(q.follows_from(other) for q in said)
    ]
    clashing = [q for q in unmatched if any(_competes(q, rival) for rival in rivals)]
    result.clashing += _locate(claim, clashing)
    result.absent += _locate(claim, new)
    result.features |= {
        "quantities": len(said),
        "new_quantities": len(new),
        "new_dates": sum(q.dimension in CALENDAR for q in new),
        "distant_quantities": len(unmatched) - len(new),
        "clashing_quantities": len(clashing),
        "new_and_clashing": sum(q in new for q in clashing),
    }


def _competes(said: Quantity, known: Quantity) -> bool:
    """Two values of one dimension, or one number in two units."""
    same_number = said.written == known.written and said.dimension not in CALENDAR
    return said.dimension == known.dimension or same_number


def _locate(claim: Claim, quantities: list[Quantity]) -> list[Range]:
    wanted = {(quantity.dimension, quantity.value) for quantity in quantities}
    in_text = find_quantities(claim.text) if wanted else []
    return [(q.start, q.end) for q in in_text if (q.dimension, q.value) in wanted]


def _compare_fields(result: Comparison, text: str, words: list[Word], corpus: Corpus) -> None:
    """Check what the claim says of each true, false or null field that it names."""
    stems = vocabulary(words)
    verdicts: dict[Word, set[str]] = {}
    for place in corpus.switches:
        statement = corpus.passages[place].statement
        key = find_words(statement.key)
        content = [word.stem for word in key if word.content]
        endings = {*content[-1:], "".join(word.stem for word in key[-2:])} & stems
        if not endings or 2 * max(len(stems.intersection(content)), 1) < len(content):
            continue
        mention = next(
            word
            for word, after in zip(words, [*(w.stem for w in words[1:]), ""], strict=True)
            if endings & {word.stem, word.stem + after}
        )
        verdict = "null"
        if statement.state != "null":
            agrees = _is_denied(text, words, mention) == (statement.state == "no")
            verdict = "agreeing" if agrees else "clashing"
        verdicts.setdefault(mention, set()).add(verdict)
    # Among several records, one that agrees may be the one that is meant.
    settled = {word: min(found) for word, found in verdicts.items()}
    for verdict, ranges in (
        ("agreeing", []),
        ("clashing", result.clashing),
        ("null", result.absent),
    ):
        mentions = [(word.start, word.end) for word in settled if settled[word] == verdict]
        result.features[f"{verdict}_fields"] = len(mentions)
        ranges.extend(mentions)


def _is_denied(text: str, words: list[Word], mention: Word) -> bool:
    breaks = [match.start() for match in _CLAUSE_BREAK.finditer(text)]
    start = max((place for place in breaks if place < mention.start), default=0)
    end = min((place for place in breaks if place > mention.start), default=len(text))
    before = any(w.negation and start <= w.start < mention.start for w in words)
    after = re.match(
        r"[\w ,-]{0,40}?\b(?:is|are|was|were)(?: not|n't| unav)|: no", text[mention.end : end]
    )
    return before or after is not None
