# SPDX-License-Identifier: GPL-2.0-only
"""A report as one HTML page, which needs no other file and runs no script."""

import base64
from pathlib import Path

import jinja2

from ..measure import machine
from . import advice, charts, model, wording


def _data_url(svg: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def render(report: model.Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=wording.number,
        plus_minus=wording.plus_minus,
        percent=wording.percent,
        describe=advice.describe,
        data_url=_data_url,
    )
    return environment.get_template("page.html").render(
        report,
        model=model,
        charts=charts,
        where=machine.summary(report["machine"]),
        cautions=wording.cautions(report),
        flags=advice.FLAGS,
        unadvised=advice.unadvised(report["disks"]),
        disk={(r["setup"], r["workload"], r["direction"]): r for r in report["disks"]},
        cipher={
            (r["mode"], r["aes_bits"], r["direction"], r["bytes"]): r for r in report["ciphers"]
        },
    )
