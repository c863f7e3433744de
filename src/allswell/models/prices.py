"""Published prices and context windows, from the data that ships with `genai-prices`."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING

from allswell.protocols.model import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider


@dataclass(frozen=True)
class Listing:
    provider: Provider
    model: ModelInfo

    def cost(self, usage: Usage) -> float:
        import genai_prices

        tokens = genai_prices.Usage(
            input_tokens=usage.input,
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
        )
        return float(self.model.calc_price(tokens, self.provider).total_price)


@functools.cache
def find(model: str, *, provider: str | None = None, url: str | None = None) -> Listing | None:
    """The first call loads all the data, so ask only where it can know the answer."""
    from genai_prices.data_snapshot import get_snapshot

    try:
        return Listing(*get_snapshot().find_provider_model(model, None, provider, url))
    except LookupError:
        return None
