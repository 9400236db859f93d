"""The dashboard as HTML: panels for the page, and the same in one file that stands alone."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from time import perf_counter
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from ostend.collection import Collection
from ostend.storage.library.keys import keys_of
from ostend.storage.models.rounds import Score
from ostend.web import charts
from ostend.web.charts import Chart, Point, line_chart
from ostend.web.dashboard import Dashboard, gather

TIMED_SEARCHES = 50


def render_panels(dashboard: Dashboard, links: Mapping[str, str], curating: bool) -> str:
    return _render("panels.html", dashboard, links=links, curating=curating, served=True)


def render_report(collection: Collection) -> str:
    """With no server to have timed any searches, it times some of its own."""
    dashboard = gather(collection, _search_seconds(collection))
    return _render("report.html", dashboard, links={}, curating=False, served=False)


def _render(template: str, dashboard: Dashboard, **given: Any) -> str:
    drawn = {"progress": _progress_chart(dashboard), "consistency": _consistency_charts(dashboard.scores)}
    return _templates().get_template(f"templates/{template}").render(d=dashboard, **drawn, **given)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("ostend.web", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(number="{:,}".format, percent="{:.1%}".format, clock=_clock)
    templates.globals["frame"] = charts
    return templates


def _clock(moment: datetime) -> str:
    return f"{moment.astimezone():%d %b %H:%M}"


def _progress_chart(dashboard: Dashboard) -> Chart | None:
    if not dashboard.progress:
        return None
    learned = [(stretch.last, stretch.learned) for stretch in dashboard.progress]
    plain = [(stretch.last, stretch.plain) for stretch in dashboard.progress]
    return line_chart({"Learned": learned, "Plain neighbours": plain}, "{:,}".format)


def _consistency_charts(scores: list[Score]) -> dict[str, Chart]:
    """One a method, since their scales differ. Runs are evenly spaced, and today's best comes first."""
    by_method: dict[str, list[Score]] = defaultdict(list)
    for score in scores:
        if score.consistency is not None:
            by_method[score.method].append(score)
    return {method: _consistency_chart(own) for method, own in by_method.items()}


def _consistency_chart(scores: list[Score]) -> Chart:
    times = sorted({score.time for score in scores})
    run = {time: at for at, time in enumerate(times)}
    series: dict[str, list[Point]] = defaultdict(list)
    for score in scores:
        series[score.candidate].append((run[score.time], score.consistency or 0))
    ranked = sorted(series.items(), key=lambda pair: pair[1][-1], reverse=True)
    return line_chart(dict(ranked), lambda at: _clock(datetime.fromtimestamp(times[int(at)], UTC)))


def _search_seconds(collection: Collection) -> list[float]:
    ids = np.random.default_rng(0).permutation(collection.view().labels.ids)[:TIMED_SEARCHES]
    with collection.store.catalog.read() as connection:
        keys = keys_of(connection, ids.tolist())
    seconds = []
    for key in keys.values():
        started = perf_counter()
        collection.search(key)
        seconds.append(perf_counter() - started)
    return seconds
