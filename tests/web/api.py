"""A client of the test's cluster, which checks every reply against the OpenAPI description that the cluster serves."""

import http.client
import json
import os
import re
import time
from urllib.parse import urlsplit

import jsonschema
import yaml

URL = os.environ["TEST_URL"]
TOKEN = os.environ["TEST_TOKEN"]
ADDRESS = (urlsplit(URL).hostname, urlsplit(URL).port)
HANG_SECONDS = 90

ENDLESS = """CREATE TEMPORARY TABLE numbers (n INT) WITH (
  'connector' = 'datagen', 'rows-per-second' = '200', 'fields.n.min' = '1', 'fields.n.max' = '3');"""
COUNTS = "SELECT n, COUNT(*) AS seen FROM numbers GROUP BY n"
INSERT = f"""{ENDLESS} CREATE TEMPORARY TABLE nowhere (n INT, seen BIGINT) WITH ('connector' = 'blackhole');
  INSERT INTO nowhere {COUNTS}"""


def wait_for(what, find):
    deadline = time.monotonic() + HANG_SECONDS
    while not (found := find()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return found


def send(method, path, body=None, headers=None):
    connection = http.client.HTTPConnection(*ADDRESS, timeout=HANG_SECONDS)
    body = json.dumps(body) if isinstance(body, dict) else body
    connection.request(method, path, body.encode() if isinstance(body, str) else body,
                       {"Authorization": f"Bearer {TOKEN}", "Connection": "close", **(headers or {})})
    return connection.getresponse()


DESCRIPTION = yaml.safe_load(send("GET", "/v1/openapi.yaml").read())
succeeded = {("GET", "/openapi.yaml")}


def as_json_schema(part):
    """With references resolved, and with OpenAPI's `nullable` spelt out."""
    if isinstance(part, list):
        return [as_json_schema(item) for item in part]
    if not isinstance(part, dict):
        return part
    if "$ref" in part:
        _, components, kind, name = part["$ref"].split("/")
        return as_json_schema(DESCRIPTION[components][kind][name])
    resolved = {key: as_json_schema(value) for key, value in part.items()}
    return {**resolved, "type": [part["type"], "null"]} if part.get("nullable") else resolved


def call(method, path, body=None, status=200, headers=None):
    """The parsed reply: a list of them for JSON lines, and bytes for what is not JSON."""
    response = send(method, "/v1" + path, body, headers)
    content = response.read()
    assert response.status == status, f"{method} {path} gave {response.status}: {content[:500]}"
    template = min((known for known in DESCRIPTION["paths"]
                    if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", known), path.partition("?")[0])),
                   key=lambda known: known.count("{"))
    described = as_json_schema(DESCRIPTION["paths"][template][method.lower()]["responses"])
    media_type = response.headers.get_content_type()
    schema = described[str(status) if status < 300 else "default"]["content"][media_type].get("schema")
    if status < 300:
        succeeded.add((method, template))
    if schema is None:
        return content
    documents = [json.loads(line) for line in content.splitlines()]
    for document in documents[:100]:
        jsonschema.Draft4Validator(schema).validate(document)
    return documents if media_type == "application/x-ndjson" else documents[0]


def refusal(method, path, body=None, status=400, headers=None):
    return call(method, path, body, status, headers)["errors"][0]


def state_of(job):
    return call("GET", f"/jobs/{job}/status")["status"]


def submit(script):
    """The id of its last job, once that runs."""
    job = call("POST", "/sql", script)[-2]["statement"]["job"]
    wait_for("the job to run", lambda: state_of(job) == "RUNNING")
    return job


def cancel_all():
    for job in call("GET", "/jobs/overview")["jobs"]:
        if job["end-time"] < 0:
            send("PATCH", f"/jobs/{job['jid']}").read()
