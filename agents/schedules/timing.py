"""When a schedule is due: a five-field cron expression on the clocks of one time zone."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from agents.runs.run import Refused


@dataclass(frozen=True, slots=True)
class Timing:
    cron: str
    zone: str

    def check(self, now: float) -> None:
        try:
            times = self.upcoming(now, 3)
        except CronSimError as error:
            raise Refused(
                f"I cannot use that cron expression ({str(error).lower()}). Its fields are minute, "
                "hour, day of the month, month and weekday, where 0 and 7 are Sunday."
            ) from None
        if len(times) < 3:
            raise Refused("That date never comes. Please check the day and the month.")

    def upcoming(self, after: float, count: int) -> list[float]:
        return list(itertools.islice(self._times(after), count))

    def next(self, after: float) -> float:
        return next(self._times(after))

    def describe(self) -> str:
        return f"{CronSim(self.cron, datetime.min).explain()} ({self.zone})"

    def local(self, at: float) -> str:
        moment = datetime.fromtimestamp(at, ZoneInfo(self.zone))
        return f"{moment:%a} {moment.day} {moment:%b %Y, %H:%M}"

    def _times(self, after: float) -> Iterator[float]:
        minute, hour, days = self.cron.split(maxsplit=2)
        # With a star, cronsim would fire "every 2 hours" twice in an hour that is repeated.
        cron = f"{minute} {'*' if hour == '*/1' else hour.replace('*/', '0-23/')} {days}"
        for moment in CronSim(cron, datetime.fromtimestamp(after, ZoneInfo(self.zone))):
            # Asked during a repeated hour, it offers times from that hour's first pass.
            if moment.timestamp() > after:
                after = moment.timestamp()
                yield after
