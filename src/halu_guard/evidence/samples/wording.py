"""Which of a claim's words, phrases and names do the sources lack?"""

from itertools import groupby

from spacy.tokens import Doc

from halu_guard.evidence.samples.comparison import Comparison, Stated
from halu_guard.evidence.samples.corpus import Corpus
from halu_guard.models.pipeline import NOT_NAMES
from halu_guard.text.sentences import Range
from halu_guard.text.words import Word, find_words, ngrams

# Two new words out of three are a paraphrase as often as not, so a share of few words counts less.
_PRIOR_WORDS = 2


class Wording:
    """A claim's words against the corpus. `best` ranks the claim's evidence."""

    def __init__(self, claim: Stated, corpus: Corpus, best: list[int]) -> None:
        self._corpus = corpus
        self._evidence = [corpus.passages[place] for place in best]
        self._near = set[str]().union(*(passage.vocabulary for passage in self._evidence))
        self._said = find_words(claim.statement)
        stems = {word.stem for word in self._said}
        joined = (pair for pair in ngrams(self._said, 2) if "".join(pair) in corpus.holding)
        self._known = {stem for stem in stems if stem in corpus.holding}.union(*joined)
        # Citations and markup are in the text but not in the statement, and are not compared.
        self.located = [word for word in find_words(claim.text) if word.stem in stems]

    def new_phrases(self, words: list[Word] | None = None) -> list[Range]:
        """Each run of content words that the corpus lacks, as a range in the claim's text."""
        runs = _new_runs(self.located if words is None else words, self._known)
        return [(run[0].start, run[-1].end) for run in runs]

    def overlap(self, asked: set[str], backed_values: float) -> Comparison:
        """`asked` holds the question's stems; `backed_values` counts the values that matched."""
        content = {word.stem for word in self._said if word.content}
        new, whole = content - self._known, len(content) + backed_values + _PRIOR_WORDS
        first = self._evidence[0].vocabulary if self._evidence else set()
        negated = any(word.negation for word in self._said)
        first_negated = any(word.negation for p in self._evidence[:1] for word in p.words)
        features: dict[str, float] = {
            "content_words": len(content),
            "new_words": len(new),
            "new_share": len(new) / whole,
            "unasked_words": len(new - asked),
            "unasked_share": len(new - asked) / whole,
            "asked_share": len(content & asked) / max(len(content), 1),
            "new_run": max(map(len, _new_runs(self._said, self._known | asked)), default=0),
            "beyond_evidence": len(content - self._near) / whole,
            "beyond_first": len(content - first) / whole,
            "negated": negated,
            "negation_differs": negated != first_negated,
        }
        for size in (2, 3, 4):
            grams = ngrams(self._said, size)
            features[f"new_{size}grams"] = len(grams - self._corpus.ngrams) / max(len(grams), 1)
        return Comparison(features)

    def names(self, doc: Doc) -> Comparison:
        """New names, and new words by their part of speech. `doc` is the claim's parse."""
        token_at = {token.idx: token for token in doc}
        tagged = [(w, token_at[w.start]) for w in self.located if w.content and w.start in token_at]
        names = [
            word
            for word, token in tagged
            if token.text[0].isupper()
            and token.ent_type_ not in NOT_NAMES
            and (token.pos_ == "PROPN" or token.ent_type)
        ]
        features: dict[str, float] = {
            "names": len(names),
            "new_names": sum(word.stem not in self._known for word in names),
            "distant_names": sum(word.stem in self._known - self._near for word in names),
        }
        for tag in ("NOUN", "VERB", "ADJ"):
            new = sum(token.pos_ == tag and word.stem not in self._known for word, token in tagged)
            features[f"new_{tag.lower()}s"] = new
        named = [word for word in self.located if word in names or word.stem in self._known]
        return Comparison(features, absent=self.new_phrases(named))


def _new_runs(words: list[Word], known: set[str]) -> list[list[Word]]:
    runs = groupby((word for word in words if word.content), lambda word: word.stem in known)
    return [list(run) for is_known, run in runs if not is_known]
