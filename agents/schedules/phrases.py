"""Splits what follows "every" into a cron expression and an objective. It never guesses."""

import re

from agents.runs.run import Refused

UNCLEAR = (
    "I could not tell when that should run. After `/taskthread every`, put the days, then the "
    "time, then the objective. For example: `weekday at 9:00`, `Monday and Thursday at 4pm`, "
    "`month on the 1st at noon`, `2 hours`, or cron such as `0 9-17 * * 1-5`. A colon "
    "after the time marks where the objective begins."
)
NO_TIME = "At what time? Put it before the objective, as in `every weekday at 9:00 summarise …`."
NO_OBJECTIVE = "What should I do then? Put the objective after the time."
NO_ZONES = (
    "Please leave the time zone out: I use the one in your Slack profile. If that was the start "
    "of the objective, put a colon before it."
)
NO_GAPS = (
    "I cannot skip days, weeks or months. Name the days instead, as in `Monday and Thursday at 9` "
    "or `first and third Monday of the month at 9`, or use cron such as `0 9 1 */3 *`."
)
SHORT_MONTHS = "Not every month has that day. Use the 1st to the 28th, or `month on the last day`."

LONGEST_PART = 300  # characters: a long run of spaces would make the patterns slow

_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_ORDINALS = {"first": "1", "second": "2", "third": "3", "fourth": "4", "last": "L"}
_NUMBERS = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "eight": 8, "ten": 10}
_NUMBERS |= {"twelve": 12, "fifteen": 15, "twenty": 20, "thirty": 30, "other": 2}

_AND = r"(?:\s*,?\s*(?:\band\b|&|\+)\s*|\s*[,/]\s*)"
_DAY = r"(?:(?:sun|mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?)(?:day)?s?\b\.?)"
_SPAN = rf"({_DAY})(?:\s*(?:[-–—]|to|through|thru)\s*({_DAY}))?"
_WEEK_PART = (
    rf"(?:(?:week|work|working|business)(?: |-)?days?\b|m-f\b|weekends?\b(?: days?\b)?|{_SPAN})"
)
_WEEK = rf"{_WEEK_PART}(?:(?:{_AND}|\s+)(?:every |on )?{_WEEK_PART})*"
_NTH = rf"(?:\d\d?(?:st|nd|rd|th)?|{'|'.join(_ORDINALS)})\b"
_DATES = rf"(?P<dates>{_NTH}(?:{_AND}(?:the )?{_NTH})*)(?: days?\b| (?P<day>{_DAY}))?"
_HALF = r"\s*[ap]\.?m\b\.?"
_NOON = r"(?:12\s*)?(?:noon|midday|midnight)\b"
_MARKED = rf"(?:{_NOON}|\d\d?(?:[:.h]\d\d)?{_HALF}|\d\d?[:.h]\d\d\b|\d\d?(?:h| o['’]?clock)\b)"
_TIME = rf"(?:{_MARKED}|\d\d?\b(?![:.]\d))"
# After a comma, a bare number may open the objective: "at 9, 10 best stories".
_TIMES = rf"{_TIME}(?:(?:\s*,\s*{_TIME})*,?\s*(?:and|&)\s*(?:at )?{_TIME}|(?:\s*,\s*{_MARKED})*)"
_PERIOD = r"(?:in the |at )?(morning|afternoon|evening|night)s?\b"
_FIELD = (
    rf"(?:[\d*,/#LW-]|{'|'.join(_DAYS)}|jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec){{1,200}}"
)
_CRON = rf"[`'\"“‘]?([\d*,/-]{{1,200}}(?:\s+{_FIELD}){{4}})(?:[`'\"”’]|(?=[\s:]|$))"
_SIXTH_FIELD = rf"\s+(?:[\d*?]|{_DAY})"
_ZONE = (
    r"\(?(?:in )?(?:(?:utc|gmt|ces?t|[ecmp][sd]t|(?:eastern|central|mountain|pacific) time)\b"
    r"|(?:europe|america|asia|africa|australia|pacific)/|\+\d\d"
    r"|(?-i:[ECMP]T|[EW]ES?T|[BIJK]ST|(?:AE|NZ)[SD]T|SGT|HKT|Eastern|Pacific"
    r"|(?:[A-Z]\w+ )?[A-Z]\w+ time(?! (?:off|spent|to|series|entries)\b))\b)"
)
_MORE_TIMING = (
    r"(?:at|and|or|but|except|excluding|until|till|starting|between|during|every|[ap]m)\b"
    rf"|\*\s|[-–:.]\d|(?:15|30|45|thirty|tonight)\b|only\s+(?:on|at|in|{_WEEK})\b"
    rf"|(?:from|to|for)\s+(?:\d|{_DAY})|on\s+the\s+{_NTH}|(?:on\s+{_WEEK})|of\s+(?:the|each|every)"
    rf"|{_WEEK}\s+(?:at\s+\d|{_MARKED})|week(?:days|ends)\b|in\s+the\s+{_PERIOD}"
)
_GAPS = (
    rf"(?:\d+|{'|'.join(_NUMBERS)}) (?:(?:day|week|month)s?\b|{_DAY})|(?:fortnight|quarter|year)\b"
)


class _Reader:
    def __init__(self, text: str) -> None:
        self.rest = text

    def take(self, pattern: str) -> re.Match[str] | None:
        pattern = r"[\s,]*(?:" + pattern.replace(" ", r"\s+") + ")"
        found = re.match(pattern, self.rest[:LONGEST_PART], re.I)
        if found:
            self.rest = self.rest[found.end() :]
        return found


def parse(text: str) -> tuple[str, str]:
    reader = _Reader(text)
    reader.take(r"cron\b")
    if found := reader.take(_CRON):
        cron = " ".join(found[1].split())
        if found[0].endswith(found[1]) and re.match(_SIXTH_FIELD, reader.rest, re.I):
            raise Refused(UNCLEAR)
    else:
        cron = _interval(reader) or _calendar(reader)
    if reader.take(_ZONE):
        raise Refused(NO_ZONES)
    if reader.take(_MORE_TIMING):
        raise Refused(UNCLEAR)
    reader.take(r"(?:[:;.–—-]+(?=\s|$)|:)?\s*(?:to )?")
    if not reader.rest.strip():
        raise Refused(NO_OBJECTIVE)
    return cron, reader.rest.strip()


def _interval(reader: _Reader) -> str | None:
    number = rf"(\d{{1,4}}|{'|'.join(_NUMBERS)})?\s*"
    if reader.take(r"half(?: an)?(?: |-)hour\b"):
        minutes = 30
    elif found := reader.take(rf"{number}(?:(hours?|hrs?|h)|minutes?|mins?|m(?!-f))\b"):
        count = (found[1] or "1").lower()
        minutes = (_NUMBERS.get(count) or int(count)) * (60 if found[2] else 1)
    else:
        return None
    if not minutes or (60 % minutes and (minutes % 60 or 1440 % minutes)):
        raise Refused(
            "That interval does not divide an hour or a day evenly. Use 5, 10, 15, 20 or 30 "
            "minutes, or 1, 2, 3, 4, 6, 8 or 12 hours, or name the times: `day at 8, 13 and 18`."
        )
    if minutes < 60:
        times = f"*/{minutes} *"
    else:
        past = reader.take(r"at (?::(\d\d)\b|(\d\d?)(?: min(?:ute)?s)? past(?: the hour)?\b)")
        reader.take(r"on the hour\b")
        hours = {60: "*", 1440: "0"}.get(minutes, f"*/{minutes // 60}")
        times = f"{int(past[1] or past[2]) if past else 0} {hours}"
    week = reader.take(rf"(?:only )?on {_WEEK}")
    return f"{times} * * {_weekdays(week[0]) if week else '*'}"


def _calendar(reader: _Reader) -> str:
    days = _days(reader)
    if days is None and reader.take(_GAPS):
        raise Refused(NO_GAPS)
    if days is None:
        reader.take(r"week\b")  # "week at 9 on Monday"
    period = reader.take(_PERIOD)
    times = reader.take(rf"(?:at\s*|@\s*|(?={_MARKED}))({_TIMES})")
    period = period or reader.take(_PERIOD)
    reader.take(r"(?:sharp\b\s*)?(?:(?:my|local) time\b)?")
    if days in (None, "* * *") and (week := reader.take(rf"(?:only )?(?:on|every) {_WEEK}")):
        days = f"* * {_weekdays(week[0])}"
    elif days is None and (period or reader.take(r"(?:every day|daily)\b")):
        days = "* * *"
    if days is None:
        raise Refused(UNCLEAR)
    if times is None:
        raise Refused(UNCLEAR if reader.take(_MORE_TIMING) else NO_TIME)
    part = period[1].lower() if period else ""
    clocks = _clocks(re.findall(_TIME, times[1].lower()), part)
    if len({minute for _, minute in clocks}) > 1:
        raise Refused("One schedule's times must share their minutes. Please make one for each.")
    return f"{clocks[0][1]} {_listed({hour for hour, _ in clocks})} {days}"


def _days(reader: _Reader) -> str | None:
    """Cron's last three fields."""
    monthly = reader.take(rf"month on (?:the |day )?{_DATES}") or reader.take(
        rf"{_DATES} of (?:the|each|every) month\b"
    )
    if monthly:
        found = re.findall(_NTH, monthly["dates"].lower())
        dates = [_ORDINALS.get(date) or str(int(date.rstrip("stndrh"))) for date in found]
        if monthly["day"]:
            day = _weekday(monthly["day"])
            return "* * " + ",".join(f"{day}L" if n == "L" else f"{day}#{n}" for n in dates)
        if any(date != "L" and not 1 <= int(date) <= 28 for date in dates):
            raise Refused(SHORT_MONTHS)
        return f"{','.join(dates)} * *"
    if week := reader.take(rf"(?:week on )?{_WEEK}"):
        return f"* * {_weekdays(week[0])}"
    return "* * *" if reader.take(r"(?:single )?day\b") else None


def _weekdays(words: str) -> str:
    days: set[int] = set()
    for part in re.finditer(rf"\b{_WEEK_PART}", words.lower()):
        if part[1]:
            first, last = _weekday(part[1]), _weekday(part[2] or part[1])
            days |= {(first + step) % 7 for step in range((last - first) % 7 + 1)}
        else:
            days |= {0, 6} if part[0].startswith("weekend") else {1, 2, 3, 4, 5}
    return "1-5" if days == {1, 2, 3, 4, 5} else _listed(days)


def _weekday(name: str) -> int:
    return _DAYS.index(name[:3].lower())


def _clocks(times: list[str], period: str) -> list[tuple[int, int]]:
    """Both of "2 and 4pm" are after noon, but not both of "9 and 5pm"."""
    clocks = [_clock(time, period) for time in times]
    last = clocks[-1][0] - 12 if "p" in times[-1] else 0
    return [
        (hour + 12 if hour < last and re.fullmatch(r"[1-9][\d:.]*", time) else hour, minute)
        for time, (hour, minute) in zip(times, clocks, strict=True)
    ]


def _clock(time: str, period: str) -> tuple[int, int]:
    if re.match(_NOON, time):
        return (0 if "night" in time else 12), 0
    hour, minute, *_ = *map(int, re.findall(r"\d+", time)), 0
    half = re.search(r"([ap])\.?m", time)
    if minute > 59 or hour > 23 or (half and half[1] == "a" and hour > 12):
        raise Refused(f"There is no such time as {time}. Write it as 9, 9am, 17:30 or noon.")
    if half:
        return hour % 12 + (12 if half[1] == "p" else 0), minute
    if period == "night" and (hour == 12 or hour < 6):
        return hour % 12, minute
    return hour + (12 if hour < 12 and period not in ("", "morning") else 0), minute


def _listed(numbers: set[int]) -> str:
    return ",".join(map(str, sorted(numbers)))
