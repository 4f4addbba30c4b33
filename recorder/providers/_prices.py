"""What a model call cost, from the price list that genai-prices ships. Unknown stays unknown."""

import datetime as dt
import warnings

from ...schemas import StepFields


def cost_usd(step: StepFields, at: int | None = None) -> float | None:
    """For a step's skeleton fields, at the prices of the time `at`."""
    model = step.get("model")
    if not model or step.get("input_tokens") is None or step.get("output_tokens") is None:
        return None
    from genai_prices import Usage, calc_price

    counts = {"input_tokens": step["input_tokens"], "output_tokens": step["output_tokens"]}
    counts |= {"cache_read_tokens": step.get("cached_tokens"), "cache_write_tokens": step.get("cache_write_tokens")}
    when = dt.datetime.fromtimestamp(at / 1e6, dt.UTC) if at else None
    for provider in dict.fromkeys([step.get("provider"), None]):
        try:
            with warnings.catch_warnings(action="ignore"):
                price = calc_price(Usage(**counts), model, provider_id=provider, genai_request_timestamp=when)
            return float(price.total_price)
        except (LookupError, ValueError):
            continue
    return None
