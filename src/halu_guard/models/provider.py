"""A provider's own log-probabilities, in OpenAI's format, as a stand-in for the proxy's."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from halu_guard.models.loading import encodable
from halu_guard.models.tokens import TOP_K, TokenReading
from halu_guard.schema.exchange import TokenLogprob
from halu_guard.schema.report import Notice

NOT_ITS_OWN = Notice(
    code="logprobs_ignored",
    message='The tokens of "logprobs" do not spell the response; pass its own.',
)

# OpenAI writes -9999 for a token outside its top 20.
_MAX_SURPRISAL = 30.0


def read_logprobs(reply: str, tokens: Sequence[TokenLogprob]) -> TokenReading | None:
    """Describe the reply's tokens; None when they do not spell the reply."""
    pieces = [_bytes_of(token) for token in tokens]
    encoded = [character.encode() for character in encodable(reply)]
    # Applications strip a reply, and servers add an end token, so it may be a part of the whole.
    shift = b"".join(pieces).find(b"".join(encoded))
    if shift < 0:
        return None
    character_at = np.repeat(np.arange(len(encoded)), [len(piece) for piece in encoded])
    offsets, top, surprisal = [], [], []
    for token, piece, stop in zip(tokens, pieces, accumulate(map(len, pieces)), strict=True):
        first, last = max(stop - len(piece) - shift, 0), min(stop - shift, len(character_at))
        if first >= last:
            continue
        offsets.append((character_at[first], character_at[last - 1] + 1))
        weighed = [other.logprob for other in token.top_logprobs] or [token.logprob]
        best = np.exp(np.maximum(sorted(weighed, reverse=True)[:TOP_K], -_MAX_SURPRISAL))
        top.append(np.pad(best, (0, TOP_K - len(best)), constant_values=np.nan))
        surprisal.append(min(-token.logprob, _MAX_SURPRISAL))
    probabilities = np.array(top, dtype=np.float32)
    nothing = np.zeros((len(offsets), 0), dtype=np.float16)
    return TokenReading(
        offsets=np.array(offsets, dtype=np.int64),
        top=probabilities,
        surprisal=np.array(surprisal, dtype=np.float32),
        entropy=-np.nansum(probabilities * np.log(probabilities), axis=1),
        attention=nothing,
        state=nothing,
    )


def _bytes_of(token: TokenLogprob) -> bytes:
    if token.bytes:
        return bytes(byte % 256 for byte in token.bytes)
    return encodable(token.token).encode()
