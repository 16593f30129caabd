#!/usr/bin/env python3
"""A connector for a help desk's paged HTTP API. service.py plays that API, and job.sql reads it."""

import json
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from typing import Any

from millrace_plugin import InvalidTable, Option, Options, Plugin, Row, Split

plugin = Plugin()


def fetch(options: Options, page: str) -> Any:
    """Any exception but InvalidTable restarts the job from its last checkpoint, so an outage needs no code."""
    query = urllib.parse.urlencode({"page": page, "size": options["page-size"]})
    request = urllib.request.Request(f"{options['url']}/tickets?{query}")
    request.add_unredirected_header("Authorization", f"Bearer {options['token']}")
    while True:
        try:
            with urllib.request.urlopen(request, timeout=30) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            if error.code in (401, 403, 404):
                raise InvalidTable(f"the service answers {error.code}: check 'url' and 'token'") from None
            if error.code != 429:
                raise
            time.sleep(int(error.headers.get("Retry-After", "1")))


@plugin.source("tickets", "The tickets of a help desk, oldest first.", bounded="once",
               columns="id BIGINT, queue STRING, opened_at TIMESTAMP_LTZ(3)",
               options=[Option("url", "string", "The service.", required=True),
                        Option("token", "secret", "Its API token.", required=True),
                        Option("page-size", "integer", "Tickets in a request.", default="100"),
                        Option("poll-interval", "duration", "The pause after the last page.", default="5s"),
                        Option("once", "boolean", "Whether the table ends after the last page.", default="false")])
def read(options: Options, split: Split, position: Any) -> Iterator[tuple[Row | None, Any]]:
    # A checkpoint can fall between any two rows, so a position is a page and how many of its tickets have been read.
    page, taken = position or ("", 0)
    while True:
        answer = fetch(options, page)
        for ticket in answer["tickets"][taken:]:
            taken += 1
            yield ticket, (page, taken)
        if answer["next_page"]:
            page, taken = answer["next_page"], 0
        elif options["once"]:
            return
        else:
            time.sleep(options["poll-interval"] / 1000)


plugin.run()
