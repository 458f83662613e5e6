from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.runs.run import Refused
from agents.schedules.phrases import parse
from agents.schedules.timing import Timing


def at(text):
    return datetime.fromisoformat(text).timestamp()


def times(cron, after, count=3, zone="America/New_York"):
    found = Timing(cron, zone).upcoming(at(after), count)
    return [f"{datetime.fromtimestamp(t, ZoneInfo(zone)):%a %d %H:%M %Z}" for t in found]


PHRASES = {
    "day at 9": "0 9 * * *",
    "Day at 9AM:": "0 9 * * *",
    "day 09:30 -": "30 9 * * *",
    "day at 9.30 p.m.": "30 21 * * *",
    "day at 12am": "0 0 * * *",
    "day at 12pm, to": "0 12 * * *",
    "day\u00a0at  midnight": "0 0 * * *",
    "day at 8, 13 and 18": "0 8,13,18 * * *",
    "day at 9am and at 5pm": "0 9,17 * * *",
    "day at 9 on weekdays": "0 9 * * 1-5",
    "morning at 8 o’clock": "0 8 * * *",
    "day at 9 my time only on weekends": "0 9 * * 0,6",
    "evening at 6": "0 18 * * *",
    "night at 2": "0 2 * * *",
    "weekday at 9:00": "0 9 * * 1-5",
    "business day @ 9h15": "15 9 * * 1-5",
    "weekday morning at 7": "0 7 * * 1-5",
    "weekend at noon": "0 12 * * 0,6",
    "Sunday at 4 in the afternoon": "0 16 * * 0",
    "Monday and Thursday at 4pm": "0 16 * * 1,4",
    "mon, wed, & fri at 9": "0 9 * * 1,3,5",
    "Tues/Thurs 9am": "0 9 * * 2,4",
    "Mon-Fri at 9": "0 9 * * 1-5",
    "friday to monday at 9": "0 9 * * 0,1,5,6",
    "week on Saturdays at 10": "0 10 * * 6",
    "9am on Monday": "0 9 * * 1",
    "M-F at 9 sharp": "0 9 * * 1-5",
    "week at 9 on Monday": "0 9 * * 1",
    "day at 2 and 4pm": "0 14,16 * * *",
    "day at 9 and 5pm": "0 9,17 * * *",
    "day at 2am and 4pm": "0 2,16 * * *",
    "first and third Monday of the month at 9": "0 9 * * 1#1,1#3",
    "cron 0 9 1 */3 *": "0 9 1 */3 *",
    "hour": "0 * * * *",
    "hour at :15": "15 * * * *",
    "2 hours on weekdays": "0 */2 * * 1-5",
    "six hours": "0 */6 * * *",
    "24h": "0 0 * * *",
    "minute": "*/1 * * * *",
    "* * * * *": "* * * * *",
    "15 mins": "*/15 * * * *",
    "half hour": "*/30 * * * *",
    "month on the 1st at 9": "0 9 1 * *",
    "month on the 1st and 15th at noon": "0 12 1,15 * *",
    "month on the last day at 17:00": "0 17 L * *",
    "first Monday of the month at 9": "0 9 * * 1#1",
    "last friday of the month at 9": "0 9 * * 5L",
    "0 9 * * 1-5": "0 9 * * 1-5",
    "`30 8 1 jan,jul *`": "30 8 1 jan,jul *",
    "“0 9 * * MON”": "0 9 * * MON",
}


@pytest.mark.parametrize("words", PHRASES)
def test_words_as_people_type_them(words):
    objective = "summarise what changed at 5 on Monday\nand say why"
    assert parse(f"{words} {objective}") == (PHRASES[words], objective)
    Timing(PHRASES[words], "Europe/Berlin").check(at("2026-01-01T00:00Z"))


@pytest.mark.parametrize("objective", ["10 best stories", "monitor it", "am I on call?", "satisfy"])
def test_the_objective_keeps_its_first_words(objective):
    assert parse(f"day at 9:00: {objective}") == ("0 9 * * *", objective)


def test_an_objective_about_time_is_no_time_zone():
    assert parse("day at 9 Summarise time off")[1] == "Summarise time off"
    assert parse("day at 9: Berlin time now?")[1] == "Berlin time now?"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "could not tell"),
        ("so often check", "could not tell"),
        ("other Monday at 9 check", "cannot skip"),
        ("3 days at 9 check", "cannot skip"),
        ("Monday at 9am, Friday at 5pm check", "could not tell"),
        ("hour weekdays check", "could not tell"),
        ("hour in the morning check", "could not tell"),
        ("week at 9 check", "could not tell"),
        ("day at 9 Eastern check", "time zone"),
        ("day at 9 in New York time check", "time zone"),
        ("day at 9 Australia/Sydney check", "time zone"),
        ("month at 9 check", "could not tell"),
        ("day at 9 except Friday check", "could not tell"),
        ("hour from 9 to 5 check", "could not tell"),
        ("day at 9-17 check", "could not tell"),
        ("day at 9:5 check", "could not tell"),
        ("0 0 9 * * 1 check", "could not tell"),
        ("day at 9 30 check", "could not tell"),
        ("hour during work hours check", "could not tell"),
        ("day at 9 Berlin time check", "time zone"),
        pytest.param("mon" + " " * 39_000 + "check", "At what time", id="spaces"),
        ("day check the news", "At what time"),
        ("day at 25:00 check", "no such time"),
        ("day at 9am PST check", "time zone"),
        ("day at 9 and 17:30 check", "share their minutes"),
        ("month on the 31st at 9 check", "Not every month"),
        ("day at 9", "What should I do"),
        ("0 minutes check", "evenly"),
        ("7 hours check", "evenly"),
        ("0 9 * * 8 check", "bad day-of-week"),
        ("0 9 31 2 * check", "bad day-of-month"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(words, message):
    with pytest.raises(Refused, match=message):
        Timing(parse(words)[0], "UTC").check(at("2026-01-01T00:00Z"))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(" ".join([*PHRASES, "0 00 99 L , ٣ ſat İ"]).split()), max_size=8))
def test_any_words_give_a_schedule_or_a_refusal(words):
    try:
        timing = Timing(parse(" ".join([*words, "go"]))[0], "Europe/Berlin")
        timing.check(0)
    except Refused as refusal:
        assert str(refusal)
    else:
        assert timing.describe() and timing.next(0) > 0


@pytest.mark.parametrize(
    ("weekday", "day"), [("0", "Sun"), ("7", "Sun"), ("1", "Mon"), ("6", "Sat"), ("fri", "Fri")]
)
def test_cron_numbers_weekdays_from_sunday(weekday, day):
    assert {time[:3] for time in times(f"0 9 * * {weekday}", "2026-06-01T00:00Z")} == {day}


def test_day_of_month_or_weekday():
    expected = ["Fri 05 09:00 EDT", "Wed 10 09:00 EDT", "Fri 12 09:00 EDT"]
    assert times("0 9 10 * 5", "2026-06-01T00:00Z") == expected


def test_a_time_that_the_clocks_skip_comes_right_after_the_change():
    expected = ["Sat 07 02:30 EST", "Sun 08 03:00 EDT", "Mon 09 02:30 EDT"]
    assert times("30 2 * * *", "2026-03-07T00:00-05:00") == expected
    assert times("0 2,3 * * *", "2026-03-08T00:00-05:00", 2) == [expected[1], "Mon 09 02:00 EDT"]


def test_a_time_that_the_clocks_repeat_comes_once():
    assert times("30 1 * * *", "2026-11-01T00:00-04:00", 2) == [
        "Sun 01 01:30 EDT",
        "Mon 02 01:30 EST",
    ]
    assert times("30 1 * * *", "2026-11-01T01:10-05:00", 1) == ["Mon 02 01:30 EST"]
    every_two = times("0 */2 * * *", "2026-10-25T01:00+02:00", 2, "Europe/Berlin")
    assert every_two == ["Sun 25 02:00 CEST", "Sun 25 04:00 CET"]


def test_hourly_goes_by_real_hours():
    expected = ["Sun 01 01:00 EDT", "Sun 01 01:00 EST", "Sun 01 02:00 EST"]
    assert times("0 * * * *", "2026-11-01T00:30-04:00") == expected
