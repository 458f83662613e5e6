"""The script that `prices.look_up` runs: a model and a URL in, its rates from genai-prices out."""

import json
import math
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, TieredPrices


def find(model: str, url: str) -> ModelInfo | None:
    """The host's own price, or else the maker's, if the name leaves no doubt who that is."""
    snapshot = get_snapshot()
    with suppress(LookupError):
        return snapshot.find_provider_model(model, None, None, url)[1]
    maker, _, name = model.rpartition("/")
    if "openrouter.ai" in url and maker and not name.endswith(":free"):
        name = name.partition(":")[0]  # OpenRouter passes on the maker's price
    elif maker in ("", "openai") and "gpt-oss" not in name:  # anyone may host open weights
        maker = "openai"
    else:
        return None
    with suppress(LookupError):
        return snapshot.find_provider_model(name, None, maker, None)[1]
    return None


def rates(model: ModelInfo) -> dict[str, Any] | None:
    # Some prices change with the hour, so each rate is the highest of the coming day.
    now = datetime.now(UTC)
    day = [model.get_prices(now + timedelta(hours=hour)) for hour in range(24)]
    listed = [(key, price) for prices in day for key, price in vars(prices).items()]
    tiers = [tier for _, price in listed if isinstance(price, TieredPrices) for tier in price.tiers]

    def highest(*keys: str, above: int = 0, scale: int = 1_000_000) -> int:
        found = [_at(price, above) for key, price in listed if key in keys and price is not None]
        return math.ceil(max(found, default=0) * scale)

    def tier(above: int) -> dict[str, int]:
        # Any input that was not read from the cache may have been written to it.
        fresh = highest("input_mtok", "cache_write_mtok", above=above)
        output = highest("output_mtok", "output_reasoning_mtok", above=above)
        cached = highest("cache_read_mtok", above=above) or fresh
        return {"input": fresh, "output": output, "cached": cached, "above": above}

    if not highest("input_mtok", "output_mtok"):
        return None  # no dollar cap would ever end a run
    return {
        "tiers": [tier(above) for above in sorted({0, *(tier.start for tier in tiers)})],
        "search": highest("web_searches_kcount", scale=1000),
        "call": highest("requests_kcount", scale=1000),
    }


def _at(price: Decimal | TieredPrices, above: int) -> Decimal:
    if not isinstance(price, TieredPrices):
        return price
    return max([price.base, *(tier.price for tier in price.tiers if tier.start <= above)])


if __name__ == "__main__":
    info = find(*json.load(sys.stdin))
    json.dump(info and rates(info), sys.stdout)
