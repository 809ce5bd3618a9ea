"""A local language model that writes many short replies at once, with log-probabilities."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from halu_guard.models.linear import pack_linears
from halu_guard.models.precision import floats_of, pick_dtype
from halu_guard.models.tokens import TOP_K

# A model with more parameters is held in int8, so that it fits in 4 GB.
_LARGE = 1e9

# From the rows that go on and the token that each chose, to their next logits.
_Step = Callable[[Tensor, Tensor | None], Tensor]


@dataclass
class Reply:
    """`tokens` are in OpenAI's form. A reply that ran into the limit of tokens is not `whole`."""

    tokens: list[dict[str, Any]] = field(default_factory=list)
    whole: bool = False

    @property
    def text(self) -> str:
        """What the tokens spell."""
        return "".join(token["token"] for token in self.tokens).strip()


class Writer:
    """Unlike transformers' `generate`, it reads a shared start once and drops finished replies."""

    def __init__(self, name: str) -> None:
        self._has_encoder: bool = AutoConfig.from_pretrained(name).is_encoder_decoder
        kind: Any = AutoModelForSeq2SeqLM if self._has_encoder else AutoModelForCausalLM
        self._model = kind.from_pretrained(name, dtype=torch.bfloat16).eval()
        self._tokenizer: Any = AutoTokenizer.from_pretrained(name, padding_side="left")
        takes = inspect.signature(self._model.forward).parameters
        self._past = "cache" if "cache" in takes else "past_key_values"
        is_large = self._model.num_parameters() > _LARGE
        dtype = torch.int8 if is_large else pick_dtype("auto", "cpu")
        if not self._has_encoder:
            pack_linears(self._model, dtype)
        self._model.to(floats_of(dtype))

    @torch.inference_mode()
    def write(
        self,
        start: str,
        prompts: Sequence[str],
        temperatures: Sequence[float],
        limit: int,
        is_finished: Callable[[str], bool],
    ) -> list[Reply]:
        """Go on from `start` and each prompt, until the end token or until `is_finished`.

        There is a reply for each temperature. Those of one prompt stand together, and each prompt
        has as many.
        """
        begin = self._begin_encoded if self._has_encoder else self._begin_causal
        step = begin(start, prompts)
        replies = [Reply() for _ in temperatures]
        written: list[list[int]] = [[] for _ in replies]
        going, heat = list(range(len(replies))), torch.tensor(temperatures)
        rows = torch.arange(len(prompts))
        sources = rows.repeat_interleave(len(replies) // len(prompts))
        logits = step(rows, None)[sources]
        for length in range(1, limit + 1):
            logprobs = logits.float().log_softmax(-1)
            top = logprobs.topk(4 * TOP_K)
            noise = -torch.empty_like(top.values).exponential_().log()
            place = (top.values + heat[going, None] * noise).argmax(-1, keepdim=True)
            ids, values = top.indices.gather(1, place), top.values.gather(1, place)
            for row, index in enumerate(going):
                reply, token = replies[index], int(ids[row])
                if token == self._tokenizer.eos_token_id:
                    reply.whole = True
                    continue
                written[index].append(token)
                before, after = self._tokenizer.batch_decode([written[index][:-1], written[index]])
                others = [{"logprob": round(one, 4)} for one in top.values[row, :TOP_K].tolist()]
                own = {"token": after[len(before) :], "logprob": round(float(values[row]), 4)}
                reply.tokens.append(own | {"top_logprobs": others})
                reply.whole = is_finished(after)
            kept = [row for row, index in enumerate(going) if not replies[index].whole]
            if not kept or length == limit:
                break
            logits = step(sources[kept], ids[kept])
            going, sources = [going[row] for row in kept], torch.arange(len(kept))
        return replies

    def _begin_causal(self, start: str, prompts: Sequence[str]) -> _Step:
        shared = self._tokenizer(start, return_tensors="pt").input_ids
        past = getattr(self._model(shared, logits_to_keep=1), self._past)
        past.batch_repeat_interleave(len(prompts))
        own = self._tokenizer(list(prompts), return_tensors="pt", padding=True)
        mask = torch.nn.functional.pad(own.attention_mask, (shared.shape[1], 0), value=1)

        def step(rows: Tensor, chosen: Tensor | None) -> Tensor:
            nonlocal mask
            if not rows.equal(torch.arange(len(mask))):
                past.batch_select_indices(rows)
            ids = own.input_ids if chosen is None else chosen
            mask = mask if chosen is None else torch.nn.functional.pad(mask[rows], (0, 1), value=1)
            places = (mask.cumsum(1) - 1)[:, -ids.shape[1] :]
            options = {"position_ids": places, "logits_to_keep": 1, self._past: past}
            logits: Tensor = self._model(ids, mask, **options).logits[:, -1]
            return logits

        return step

    def _begin_encoded(self, start: str, prompts: Sequence[str]) -> _Step:
        own = self._tokenizer([start + one for one in prompts], return_tensors="pt", padding=True)
        states, mask, past = self._model.encoder(**own)[0], own.attention_mask, None
        first = torch.full((len(prompts), 1), self._model.config.decoder_start_token_id)

        def step(rows: Tensor, chosen: Tensor | None) -> Tensor:
            nonlocal states, mask, past
            if past is not None and not rows.equal(torch.arange(len(mask))):
                past.batch_select_indices(rows)
            states, mask = states[rows], mask[rows]
            output = self._model(
                attention_mask=mask,
                encoder_outputs=(states,),
                decoder_input_ids=first if chosen is None else chosen,
                **{self._past: past},
            )
            past = getattr(output, self._past)
            logits: Tensor = output.logits[:, -1]
            return logits

        return step
