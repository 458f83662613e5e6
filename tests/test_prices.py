from dataclasses import replace

import pytest
from genai_prices import Usage, calc_price

from agents.model import price_list
from agents.model.prices import Price, Rates, look_up

OLLAMA = "http://localhost:11434/v1"
OPENROUTER = "https://openrouter.ai/api/v1"


def test_cost_rounds_up_and_counts_every_part():
    price = Price((Rates(input=2_500_000, output=10_000_000, cached=100_000),), search=10_000)
    assert price.cost(1, 0) == 3
    assert price.cost(1000, 100, tokens_cached=600, searches=2) == 1000 + 60 + 1000 + 20_000
    assert price.cost(10, 0, tokens_cached=50) == 1
    assert replace(price, call=5).cost(0, 0) == 5


def test_a_price_covers_cache_writes_and_long_prompts():
    price = look_up("gpt-6.2-sol", None)
    for tokens in (1000, 272_000, 272_001):
        usage = Usage(
            input_tokens=tokens,
            cache_read_tokens=300,
            cache_write_tokens=tokens - 300,
            output_tokens=500,
        )
        exact = calc_price(usage, "gpt-6.2-sol", provider_id="openai").total_price * 10**6
        assert exact <= price.cost(tokens, 500, 300) < exact + 1


def test_an_unknown_model_has_no_price():
    assert look_up("llama3", OLLAMA) is None


@pytest.mark.parametrize(
    ("model", "url", "found"),
    [
        ("gpt-4o", "http://proxy.test/v1", "gpt-4o"),
        ("openai/gpt-4o", "http://proxy.test/v1", "gpt-4o"),
        ("anthropic/claude-sonnet-4.5", OPENROUTER, "anthropic/claude-sonnet-4.5"),
        ("openai/gpt-6.2-sol", OPENROUTER, "gpt-6.2-sol"),
        ("openai/gpt-oss-20b", OLLAMA, None),
        ("deepseek-r1", OLLAMA, None),
        ("mistral", OLLAMA, None),
    ],
)
def test_whose_price_a_name_gets(model, url, found):
    assert getattr(price_list.find(model, url), "id", None) == found
