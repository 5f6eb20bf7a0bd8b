import pytest

from loadfuse.config.resolver import Resolver, UserInput
from loadfuse.errors import InputError
from loadfuse.rules.autostop import Element, autostop_rules


def texts(percentile_window_s=0, **properties):
    return [rule.text for rule in autostop_rules(Element("Guard", properties), percentile_window_s)]


@pytest.mark.parametrize(
    ("written", "meant"), [("10%", "10"), ("45.9", "45.9"), (" 10", "10"), ("1,5", "1.5"), ("10 %", "10")]
)
def test_numbers_mean_what_they_say(written, meant):
    assert texts(error_rate=written, error_rate_length="5") == [f"percentage(error) > {meant} for 5s, stop"]


@pytest.mark.parametrize("off", ["", " ", "0", "0.0"])
def test_blank_or_zero_turns_a_criterion_off_or_means_one_second(off):
    assert texts(avg_response_time=off, avg_response_time_length="5", time_setting="response time") == []
    assert texts(avg_response_latency="9", avg_response_latency_length=off) == [
        "avg(latency) > 9 for 1s, stop"
    ]
    assert texts(percentile_response_time="9", percentile_value=off) == [
        "p100(response_time_ms) > 9 so far for 1s, stop"
    ]
    assert texts(error_count="9", error_count_length=off) == []
    assert (
        texts(rel_percentile_value="9", rel_percentile_threshold_pct="9", rel_percentile_window_secs=off)
        == []
    )


def test_the_percentile_window_setting_makes_it_slide():
    assert texts(30, percentile_response_time="9", percentile_value="99.9") == [
        "p99.9(response_time_ms) > 9 over 30s for 1s, stop"
    ]


@pytest.mark.parametrize("written", ["ten", "2,000", "-5", "150", "${missing}", "1e3", "NaN"])
def test_anything_else_is_refused_with_element_and_property(written):
    with pytest.raises(InputError, match='element "Guard", property error_rate: '):
        texts(error_rate=written)


def test_an_error_rate_of_100_draws_a_warning():
    _, criteria = Resolver().resolve(UserInput(elements=[Element("Guard", {"error_rate": "100"})]))
    assert "can never fire" in criteria.notes[0]


def test_a_limit_that_is_off_for_want_of_its_window_draws_a_warning():
    _, criteria = Resolver().resolve(
        UserInput(elements=[Element("Guard", {"error_count": "5", "error_count_length": "0"})])
    )
    assert criteria.notes == [
        'element "Guard": error_count is set, but that criterion is off without error_count_length.'
    ]
