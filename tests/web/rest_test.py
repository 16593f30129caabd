"""The REST API, against a cluster of two workers with two slots each."""

import json
import os
import tempfile
import unittest
from pathlib import Path

import jsonschema

import api
from api import COUNTS, ENDLESS, INSERT, call, refusal, state_of, submit, wait_for

ROOT = Path(__file__).resolve().parents[2]
PAGE = {"/", "/app.js", "/app.css"}
DESCRIBED = {(method.upper(), path): operation for path, item in api.DESCRIPTION["paths"].items()
             for method, operation in item.items() if method != "parameters"}


def rows_of(lines):
    return [line["row"] for line in lines if "row" in line]


def open_query(path, script):
    """The response, and the id of the job that feeds it."""
    response = api.send("POST", path, script)
    lines = (json.loads(line) for line in response)
    return response, next(line["statement"]["job"] for line in lines if line.get("statement", {}).get("job"))


def tearDownModule():
    assert api.succeeded == set(DESCRIBED), f"never called: {set(DESCRIBED) - api.succeeded}"


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.folder = Path(folder.name)
        self.addCleanup(folder.cleanup)
        self.addCleanup(api.cancel_all)


class DescriptionTest(Case):
    def test_is_openapi(self):
        schema = json.loads(Path("/usr/share/openapi-specification/schemas/v3.0/schema.json").read_text())
        jsonschema.validate(api.DESCRIPTION, schema)

    def test_has_the_routes_of_the_route_table(self):
        table = [tuple(line.split()) for line in os.environ["TEST_ROUTES"].splitlines()]
        self.assertCountEqual([route for route in table if route[1] not in PAGE],
                              [(*key, "open" if operation.get("security") == [] else "token")
                               for key, operation in DESCRIBED.items()])


class ClusterTest(Case):
    def test_overview_and_workers(self):
        submit("SET 'parallelism.default' = '3';" + INSERT)
        overview = call("GET", "/overview")
        self.assertEqual([overview[key] for key in ("taskmanagers", "slots-total", "slots-available", "jobs-running")],
                         [2, 4, 1, 1])
        workers = call("GET", "/taskmanagers")["taskmanagers"]
        self.assertEqual(sum(worker["freeSlots"] for worker in workers), 1)
        wait_for("a heartbeat", lambda: call("GET", "/taskmanagers")["taskmanagers"][0]["timeSinceLastHeartbeat"]
                 > workers[0]["timeSinceLastHeartbeat"])
        self.assertEqual(call("GET", "/config")["flink-version"], "2.1.0")

    def test_monitoring(self):
        workers = [worker["httpAddress"] for worker in call("GET", "/taskmanagers")["taskmanagers"]]
        self.assertEqual(call("GET", "/discovery", headers={"Host": "jobmanager:8081"}),
                         [{"targets": ["jobmanager:8081"], "labels": {"role": "jobmanager"}},
                          {"targets": workers, "labels": {"role": "taskmanager"}}])
        self.assertIn(b"\nmillrace_workers 2", call("GET", "/metrics"))
        self.assertEqual((call("GET", "/healthz"), call("GET", "/readyz")), (b"ok\n", b"ready\n"))

    def test_connectors(self):
        connectors = {connector["name"]: connector for connector in call("GET", "/connectors")["connectors"]}
        options = {option["name"]: option for option in connectors["filesystem"]["options"]}
        self.assertTrue(options["path"]["required"])

    def test_a_pass_stands_in_for_the_token(self):
        given = call("POST", "/login", api.TOKEN)["pass"]
        self.assertNotIn(api.TOKEN, given)
        call("GET", "/overview", headers={"Authorization": f"Bearer {given}"})
        refusal("POST", "/login", "guess", 401)


class SqlTest(Case):
    def test_values(self):
        query = """SELECT 9007199254740993 AS big, 1.50, CAST('NaN' AS DOUBLE), TRUE, 'é"\n😀', CAST(NULL AS INT),
                   DATE '2026-03-01', ARRAY[1, 2], MAP['k', 1], CAST(ROW(1) AS ROW<a INT>), x'ff'"""
        lines = call("POST", "/sql", query)
        self.assertEqual([next(iter(line)) for line in lines if "waiting" not in line],
                         ["statement", "op", "finished", "done"])
        self.assertEqual(lines[0]["statement"]["columns"][0], {"name": "big", "type": "BIGINT NOT NULL"})
        self.assertEqual(rows_of(lines), [[9007199254740993, 1.5, "NaN", True, 'é"\n😀', None, "2026-03-01", [1, 2],
                                           {"k": 1}, {"a": 1}, "x'ff'"]])
        self.assertEqual(rows_of(call("POST", "/sql?values=text", query))[0][:6],
                         ["9007199254740993", "1.50", "NaN", "TRUE", 'é"\n😀', None])

    def test_many_rows_arrive_once(self):
        lines = call("POST", "/sql", """CREATE TEMPORARY TABLE t (n INT) WITH (
            'connector' = 'datagen', 'rows-per-second' = '100000000',
            'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '300000'); SELECT n FROM t""")
        self.assertEqual(sorted(n for n, in rows_of(lines)), list(range(1, 300_001)))

    def test_an_endless_query_streams_changes_and_ends_with_its_client(self):
        response, job = open_query("/sql", ENDLESS + COUNTS)
        kinds = set()
        while kinds != {"+I", "-U", "+U"}:
            kinds |= {json.loads(response.readline()).get("op")} - {None}
        response.close()
        wait_for("the query to end", lambda: state_of(job) == "CANCELED")

    def test_a_silent_query_ends_with_its_client(self):
        session = call("POST", "/sessions")["session"]
        response, job = open_query(f"/sessions/{session}/sql", ENDLESS + "SELECT n FROM numbers WHERE n > 3")
        response.close()
        wait_for("the query to end", lambda: state_of(job) == "CANCELED")

    def test_errors(self):
        self.assertIn("line 2, column 10", refusal("POST", "/sql", "SET 'pipeline.name' = 'x';\n  SELECT nope"))
        self.assertIn("no SQL statement", refusal("POST", "/sql", " -- nothing"))
        self.assertIn("not JSON", refusal("POST", "/sql", {"statement": "SELECT 1"}, 415,
                                          {"Content-Type": "application/json"}))
        self.assertIn("'values'", refusal("POST", "/sql?values=xml", "SELECT 1"))
        self.assertIn("/plugins/", refusal("POST", "/sql", "ADD PLUGIN '/some/file.so'"))
        self.assertIn("line 1", refusal("POST", "/sql", b"SELECT '\xff\x00"))
        lines = call("POST", "/sql", "SELECT 1; SELECT nope; CREATE VIEW never AS SELECT 1")
        self.assertEqual(rows_of(lines), [[1]])
        self.assertIn("nope", lines[-1]["errors"][0])
        self.assertEqual(rows_of(call("POST", "/sql", "SHOW VIEWS LIKE 'never'")), [])

    def test_a_failed_job_is_the_last_line_and_an_exception(self):
        lines = call("POST", "/sql", ENDLESS + "SELECT CAST('x' || CAST(n AS STRING) AS INT) FROM numbers")
        self.assertIn("the job failed", lines[-1]["errors"][0])
        job = lines[1]["statement"]["job"]
        entry, = call("GET", f"/jobs/{job}/exceptions")["exceptionHistory"]["entries"]
        self.assertEqual(entry["exceptionName"], "DataError")
        self.assertIn(entry["stacktrace"], lines[-1]["errors"][0])
        self.assertIn("FAILED", refusal("PATCH", f"/jobs/{job}", status=409))

    def test_a_synchronous_insert_reports_the_rows_left_out(self):
        (self.folder / "in.json").write_text('{"n":1}\nbroken\n')
        lines = call("POST", "/sql", f"""SET 'table.dml-sync' = 'true';
            CREATE TEMPORARY TABLE t (n INT) WITH ('connector' = 'filesystem', 'path' = '{self.folder}',
                                                   'format' = 'json', 'json.ignore-parse-errors' = 'true');
            CREATE TEMPORARY TABLE u (n INT) WITH ('connector' = 'blackhole'); INSERT INTO u SELECT * FROM t""")
        self.assertIn("records skipped by 'ignore-parse-errors': 1", lines[-2]["finished"]["notices"][0])
        self.assertEqual(state_of(lines[-2]["finished"]["job"]), "FINISHED")

    def test_a_session_keeps_its_settings_tables_and_plugins(self):
        session = "/sessions/" + call("POST", "/sessions", {"settings": {"pipeline.name": "mine"}})["session"]
        plugin = (ROOT / "examples/plugins/squares.py").read_bytes()
        self.assertIn("squares", call("PUT", session + "/plugins/squares.py", plugin)["notices"][0])
        self.assertIn("not the name", refusal("PUT", session + "/plugins/..%2Fsquares.py", plugin))
        call("POST", session + "/sql", ENDLESS + """CREATE TEMPORARY TABLE s (id BIGINT, square BIGINT)
                                                    WITH ('connector' = 'squares', 'rows' = '3')""")
        self.assertCountEqual(rows_of(call("POST", session + "/sql", "SELECT square FROM s")), [[0], [1], [4]])
        self.assertIn("numbers", refusal("POST", "/sql", COUNTS))

        response, job = open_query(session + "/sql", COUNTS)
        self.assertEqual(call("GET", f"/jobs/{job}")["name"], "mine")
        call("POST", session + "/heartbeat")
        call("DELETE", session)
        self.assertRegex(json.loads(response.read().splitlines()[-1])["errors"][0], "was cancelled|it was closed")
        wait_for("the query to end", lambda: api.state_of(job) == "CANCELED")
        self.assertIn("has ended", refusal("POST", session + "/sql", "SELECT 1", 404))
        self.assertIn("must be a JSON string", refusal("POST", "/sessions", {"settings": {"parallelism.default": 2}}))


class JobTest(Case):
    def finish_savepoint(self, job, request):
        path = f"/jobs/{job}/savepoints/{request['request-id']}"
        return wait_for("the savepoint", lambda: call("GET", path)["operation"])

    def test_details_and_plan(self):
        job = submit("SET 'pipeline.name' = 'a b/<c>';" + INSERT.replace("GROUP BY", "WHERE n < 9 GROUP BY"))
        wait_for("rows", lambda: call("GET", f"/jobs/{job}")["vertices"][1]["metrics"]["read-records"])
        details = call("GET", "/jobs/a%20b%2F%3Cc%3E")
        self.assertEqual((details["jid"], details["name"], details["job-type"]), (job, "a b/<c>", "STREAMING"))
        source, counts = call("GET", f"/jobs/{job}/plan")["plan"]["nodes"]
        self.assertEqual([vertex["id"] for vertex in details["vertices"]], [source["id"], counts["id"]])
        self.assertNotIn("inputs", source)
        self.assertEqual([(one["id"], one["ship_strategy"]) for one in counts["inputs"]], [(source["id"], "HASH")])
        self.assertIn("&lt;", source["description"])
        summary = next(one for one in call("GET", "/jobs/overview")["jobs"] if one["jid"] == job)
        self.assertEqual(summary["tasks"]["running"], sum(vertex["parallelism"] for vertex in details["vertices"]))
        self.assertEqual(call("GET", f"/jobs/{job}/report")["nodes"][0]["table"], "numbers")

        self.assertIn("/stop", refusal("PATCH", f"/jobs/{job}?mode=stop"))
        call("PATCH", f"/jobs/{job}?mode=cancel", "{}", 202)
        self.assertIn({"id": job, "status": "CANCELED"}, call("GET", "/jobs")["jobs"])

    def test_every_route_of_an_unknown_job_is_not_found(self):
        for method, path in DESCRIBED:
            if "{job}" in path:
                self.assertIn("there is no job", refusal(method, path.format(job="0" * 32, request="0"), "{}", 404))

    def test_rescaling(self):
        job = submit(INSERT)

        def await_parallelism(wanted):
            wait_for(f"parallelism {wanted}",
                     lambda: call("GET", f"/jobs/{job}")["vertices"][1]["parallelism"] == wanted)

        await_parallelism(4)
        path = f"/jobs/{job}/resource-requirements"
        requirements = call("GET", path)
        first, second = (vertex["parallelism"] for vertex in requirements.values())
        first["upperBound"] = 2
        call("PUT", path, requirements)
        await_parallelism(2)
        first["upperBound"], second["upperBound"] = 1, 3
        self.assertIn("one parallelism", refusal("PUT", path, requirements))
        self.assertIn("no vertex", refusal("PUT", path, {"x": {}}))
        self.assertIn("upperBound", refusal("PUT", path, {next(iter(requirements)): 7}))
        for wrong in (None, "2", 1.5, 2 ** 32 + 1, 257):
            self.assertIn("parallelism", refusal("PUT", f"/jobs/{job}/parallelism", {"parallelism": wrong}))
        call("PUT", f"/jobs/{job}/parallelism", {"parallelism": 0})
        await_parallelism(4)

    def test_savepoints_and_checkpoints(self):
        job = submit("SET 'execution.checkpointing.interval' = '200 ms';" + INSERT)
        wait_for("a checkpoint", lambda: call("GET", f"/jobs/{job}/checkpoints")["latest"]["completed"])
        body = {"target-directory": str(self.folder), "triggerId": "a" * 32}
        location = self.finish_savepoint(job, call("POST", f"/jobs/{job}/savepoints", body, 202))["location"]
        repeated = self.finish_savepoint(job, call("POST", f"/jobs/{job}/savepoints", body, 202))
        self.assertEqual(repeated["location"], location)
        self.assertEqual(list(self.folder.iterdir()), [Path(location)])
        checkpoints = call("GET", f"/jobs/{job}/checkpoints")
        ids = [checkpoint["id"] for checkpoint in checkpoints["history"]]
        self.assertEqual(ids, sorted(ids, reverse=True))
        self.assertGreater(checkpoints["summary"]["state_size"]["max"], 0)

        self.assertIn("unknown key 'target-directory'", refusal("POST", f"/jobs/{job}/stop", body))
        self.assertIn("triggerId", refusal("POST", f"/jobs/{job}/stop", {"triggerId": "x"}))
        self.assertIn("no savepoint request", refusal("GET", f"/jobs/{job}/savepoints/{'b' * 32}", status=404))
        failed = self.finish_savepoint(job, call("POST", f"/jobs/{job}/stop", {"targetDirectory": "/proc/x"}, 202))
        self.assertIn("closed to SQL", failed["failure-cause"]["stack-trace"])
        self.assertEqual(state_of(job), "RUNNING")

        location = self.finish_savepoint(job, call("POST", f"/jobs/{job}/stop", {"drain": True}, 202))["location"]
        self.assertEqual(state_of(job), "FINISHED")
        self.assertEqual(call("GET", f"/jobs/{job}/checkpoints")["latest"]["savepoint"]["external_path"], location)


if __name__ == "__main__":
    unittest.main()
