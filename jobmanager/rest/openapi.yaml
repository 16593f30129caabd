openapi: 3.0.3
info:
  title: Millrace REST API
  version: "1"
  description: >-
    The JobManager's HTTP port. Jobs, workers, checkpoints and savepoints have the paths and shapes of Apache Flink 2.1.
    Every path is also served without /v1. Times are milliseconds since the epoch.
servers:
  - url: /v1
security:
  - token: []

paths:
  /sql:
    post:
      tags: [SQL]
      operationId: runSql
      summary: Run a script in a session that ends with the request
      parameters: [$ref: "#/components/parameters/values"]
      requestBody: {$ref: "#/components/requestBodies/Script"}
      responses:
        "200": {$ref: "#/components/responses/ScriptLines"}
        default: {$ref: "#/components/responses/Errors"}
  /sessions:
    post:
      tags: [SQL]
      operationId: openSession
      summary: Open a session, which keeps settings, temporary objects and plugins until it is unused for an hour
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                settings: {type: object, additionalProperties: {type: string}, description: As with SET.}
      responses:
        "200": {$ref: "#/components/responses/Session"}
        default: {$ref: "#/components/responses/Errors"}
  /sessions/{session}:
    parameters: [$ref: "#/components/parameters/session"]
    delete:
      tags: [SQL]
      operationId: closeSession
      summary: Close the session and cancel its queries; its INSERTs go on
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Errors"}
  /sessions/{session}/heartbeat:
    parameters: [$ref: "#/components/parameters/session"]
    post:
      tags: [SQL]
      operationId: keepSession
      summary: Keep the session for another hour
      responses:
        "200": {$ref: "#/components/responses/Session"}
        default: {$ref: "#/components/responses/Errors"}
  /sessions/{session}/sql:
    parameters: [$ref: "#/components/parameters/session"]
    post:
      tags: [SQL]
      operationId: runSqlInSession
      summary: Run a script in the session
      parameters: [$ref: "#/components/parameters/values"]
      requestBody: {$ref: "#/components/requestBodies/Script"}
      responses:
        "200": {$ref: "#/components/responses/ScriptLines"}
        default: {$ref: "#/components/responses/Errors"}
  /sessions/{session}/plugins/{file}:
    parameters:
      - $ref: "#/components/parameters/session"
      - {name: file, in: path, required: true, schema: {type: string}, description: The name of the plugin's file.}
    put:
      tags: [SQL]
      operationId: addPlugin
      summary: Load a plugin for the session's later statements
      requestBody:
        required: true
        description: At most 128 MiB.
        content: {application/octet-stream: {schema: {type: string, format: binary}}}
      responses:
        "200": {$ref: "#/components/responses/Session"}
        default: {$ref: "#/components/responses/Errors"}
  /connectors:
    get:
      tags: [SQL]
      operationId: listConnectors
      summary: The connectors and their options, and what the plugins of --plugin-dir offer
      responses:
        "200":
          description: The connectors.
          content:
            application/json:
              schema:
                type: object
                required: [connectors]
                properties:
                  connectors: {type: array, items: {$ref: "#/components/schemas/Connector"}}
        default: {$ref: "#/components/responses/Errors"}

  /overview:
    get:
      tags: [Cluster]
      operationId: getOverview
      summary: Count workers, slots and jobs
      responses:
        "200":
          description: The counts.
          content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}
        default: {$ref: "#/components/responses/Errors"}
  /config:
    get:
      tags: [Cluster]
      operationId: getConfig
      summary: The version and the time zone
      responses:
        "200":
          description: "`flink-version` is the Flink whose API this follows, and `flink-revision` names Millrace's version."
          content: {application/json: {schema: {$ref: "#/components/schemas/Config"}}}
        default: {$ref: "#/components/responses/Errors"}
  /taskmanagers:
    get:
      tags: [Cluster]
      operationId: listWorkers
      summary: List the workers
      responses:
        "200":
          description: The workers.
          content:
            application/json:
              schema:
                type: object
                required: [taskmanagers]
                properties:
                  taskmanagers: {type: array, items: {$ref: "#/components/schemas/Worker"}}
        default: {$ref: "#/components/responses/Errors"}

  /jobs:
    get:
      tags: [Jobs]
      operationId: listJobIds
      summary: List the jobs' ids and states
      responses:
        "200":
          description: The jobs.
          content:
            application/json:
              schema:
                type: object
                required: [jobs]
                properties:
                  jobs:
                    type: array
                    items:
                      type: object
                      required: [id, status]
                      properties: {id: {$ref: "#/components/schemas/Id"}, status: {$ref: "#/components/schemas/JobState"}}
        default: {$ref: "#/components/responses/Errors"}
  /jobs/overview:
    get:
      tags: [Jobs]
      operationId: listJobs
      summary: List the jobs that run, and the last 100 that have ended
      responses:
        "200":
          description: The jobs.
          content:
            application/json:
              schema:
                type: object
                required: [jobs]
                properties:
                  jobs: {type: array, items: {$ref: "#/components/schemas/JobSummary"}}
        default: {$ref: "#/components/responses/Errors"}
  /jobs/{job}:
    parameters: [$ref: "#/components/parameters/job"]
    get:
      tags: [Jobs]
      operationId: getJob
      summary: The job with its vertices
      responses:
        "200":
          description: The job.
          content: {application/json: {schema: {$ref: "#/components/schemas/JobDetails"}}}
        default: {$ref: "#/components/responses/Errors"}
    patch:
      tags: [Jobs]
      operationId: cancelJob
      summary: Cancel the job, which keeps its last checkpoint; 409 if it has finished or failed
      parameters:
        - {name: mode, in: query, schema: {type: string, enum: [cancel]}}
      responses:
        "202": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Errors"}
  /jobs/{job}/status:
    parameters: [$ref: "#/components/parameters/job"]
    get:
      tags: [Jobs]
      operationId: getJobState
      summary: The job's state
      responses:
        "200":
          description: The state.
          content:
            application/json:
              schema: {type: object, required: [status], properties: {status: {$ref: "#/components/schemas/JobState"}}}
        default: {$ref: "#/components/responses/Errors"}
  /jobs/{job}/report:
    parameters: [$ref: "#/components/parameters/job"]
    get:
      tags: [Jobs]
      operationId: getJobReport
      summary: Each operator's metrics, and why the job is slow or silent
      responses:
        "200":
          description: >-
            What `millrace status --json` prints: the message JobStatus of proto/status.proto, in which numbers of
            64 bits are strings.
          content:
            application/json:
              schema:
                type: object
                required: [id, name, state, nodes, checkpoints, failures, diagnosis]
                properties:
                  id: {$ref: "#/components/schemas/Id"}
                  name: {type: string}
                  state: {type: string, enum: [WAITING, STARTING, RUNNING, FINISHED, CANCELED, FAILED]}
                  nodes: {type: array, items: {type: object}}
                  checkpoints: {type: array, items: {type: object}}
                  failures: {type: array, items: {type: object}}
                  diagnosis: {type: array, items: {type: object}}
        default: {$ref: "#/components/responses/Errors"}
  /jobs/{job}/plan:
    parameters: [$ref: "#/components/parameters/job"]
    get:
      tags: [Jobs]
      operationId: getJobPlan
      summary: The graph of the job's vertices
      responses:
        "200":
          description: The plan.
          content:
            application/json:
              schema: {type: object, required: [plan], properties: {plan: {$ref: "#/components/schemas/Plan"}}}
        default: {$ref: "#/components/responses/Errors"}
  /jobs/{job}/exceptions:
    parameters: [$ref: "#/components/parameters/job"]
    get:
      tags: [Jobs]
      operationId: getJobExceptions
      summary: The last 20 failures, newest first
      responses:
        "200":
          description: The failures.
          content: {application/json: {schema: {$ref: "#/components/schemas/Exceptions"}}}
        default: {$ref: "#/components/responses/Errors"}
  /jobs/{job}/checkpoints:
    parameters: [$ref: "#/components/parameters/job"]
    get:
      tags: [Jobs]
      operationId: getJobCheckpoints
      summary: The last 20 checkpoints, newest first
      responses:
        "200":
          description: The checkpoints.
          content: {application/json: {schema: {$ref: "#/components/schemas/Checkpoints"}}}
        default: {$ref: "#/components/responses/Errors"}
  /jobs/{job}/resource-requirements:
    parameters: [$ref: "#/components/parameters/job"]
    get:
      tags: [Jobs]
      operationId: getJobRequirements
      summary: Each vertex's parallelism
      responses:
        "200":
          description: By the vertices' ids.
          content: {application/json: {schema: {$ref: "#/components/schemas/Requirements"}}}
        default: {$ref: "#/components/responses/Errors"}
    put:
      tags: [Jobs]
      operationId: putJobRequirements
      summary: Rescale; a job has one parallelism, so each upper bound that changes must be the same
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Requirements"}}}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Errors"}
  /jobs/{job}/parallelism:
    parameters: [$ref: "#/components/parameters/job"]
    put:
      tags: [Jobs]
      operationId: rescaleJob
      summary: Rescale
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [parallelism]
              properties:
                parallelism: {type: integer, minimum: 0, maximum: 256, description: 0 follows the cluster's size.}
      responses:
        "200": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Errors"}

  /jobs/{job}/savepoints:
    parameters: [$ref: "#/components/parameters/job"]
    post:
      tags: [Savepoints]
      operationId: takeSavepoint
      summary: Start a savepoint
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                target-directory: {$ref: "#/components/schemas/TargetDirectory"}
                cancel-job: {type: boolean, description: Stops the job with the savepoint.}
                formatType: {$ref: "#/components/schemas/FormatType"}
                triggerId: {$ref: "#/components/schemas/TriggerId"}
      responses:
        "202": {$ref: "#/components/responses/Triggered"}
        default: {$ref: "#/components/responses/Errors"}
  /jobs/{job}/stop:
    parameters: [$ref: "#/components/parameters/job"]
    post:
      tags: [Savepoints]
      operationId: stopJob
      summary: Start a savepoint after which the job ends as FINISHED
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                targetDirectory: {$ref: "#/components/schemas/TargetDirectory"}
                drain: {type: boolean, description: Closes every window first.}
                formatType: {$ref: "#/components/schemas/FormatType"}
                triggerId: {$ref: "#/components/schemas/TriggerId"}
      responses:
        "202": {$ref: "#/components/responses/Triggered"}
        default: {$ref: "#/components/responses/Errors"}
  /jobs/{job}/savepoints/{request}:
    parameters:
      - $ref: "#/components/parameters/job"
      - {name: request, in: path, required: true, schema: {$ref: "#/components/schemas/Id"}}
    get:
      tags: [Savepoints]
      operationId: getSavepoint
      summary: Poll a savepoint or a stop
      responses:
        "200":
          description: Its progress.
          content: {application/json: {schema: {$ref: "#/components/schemas/SavepointOperation"}}}
        default: {$ref: "#/components/responses/Errors"}

  /openapi.yaml:
    get:
      tags: [Cluster]
      operationId: getOpenApi
      summary: This description
      responses:
        "200": {description: The description., content: {application/yaml: {}}}
        default: {$ref: "#/components/responses/Errors"}
  /login:
    post:
      tags: [Open]
      operationId: logIn
      summary: Trade the token, or a login link's code, for a pass that stands in for the token for 24 hours
      security: []
      requestBody:
        required: true
        content: {text/plain: {schema: {type: string}}}
      responses:
        "200":
          description: The pass.
          content: {application/json: {schema: {type: object, required: [pass], properties: {pass: {type: string}}}}}
        default: {$ref: "#/components/responses/Errors"}
  /discovery:
    get:
      tags: [Open]
      operationId: discover
      summary: The JobManager and its workers, for Prometheus's http_sd_configs
      security: []
      responses:
        "200":
          description: One group for each role.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [targets, labels]
                  properties:
                    targets: {type: array, items: {type: string}}
                    labels: {type: object, properties: {role: {type: string, enum: [jobmanager, taskmanager]}}}
  /metrics:
    get:
      tags: [Open]
      operationId: getMetrics
      summary: Metrics in Prometheus's text format
      security: []
      responses:
        "200": {description: The metrics., content: {text/plain: {}}}
  /healthz:
    get:
      tags: [Open]
      operationId: getHealth
      summary: Whether the process answers
      security: []
      responses:
        "200": {description: It does., content: {text/plain: {}}}
  /readyz:
    get:
      tags: [Open]
      operationId: getReadiness
      summary: Whether the daemon takes work
      security: []
      responses:
        "200": {description: It does., content: {text/plain: {}}}
        "503": {description: It does not., content: {text/plain: {}}}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "The cluster's token, or a pass from /login."}

  parameters:
    job: {name: job, in: path, required: true, schema: {type: string}, description: An id or a 'pipeline.name'.}
    session: {name: session, in: path, required: true, schema: {$ref: "#/components/schemas/Id"}}
    values:
      name: values
      in: query
      description: With `text`, every value that is not NULL is a string, so that no reader rounds a number.
      schema: {type: string, enum: [json, text], default: json}

  requestBodies:
    Script:
      required: true
      description: SQL statements in UTF-8, separated by semicolons. At most 16 MiB.
      content: {text/plain: {schema: {type: string}}}

  responses:
    Empty:
      description: Done.
      content: {application/json: {schema: {type: object, maxProperties: 0}}}
    Errors:
      description: A refusal or a failure.
      content: {application/json: {schema: {$ref: "#/components/schemas/Errors"}}}
    Session:
      description: The session.
      content:
        application/json:
          schema:
            type: object
            required: [session, notices]
            properties: {session: {$ref: "#/components/schemas/Id"}, notices: {$ref: "#/components/schemas/Texts"}}
    Triggered:
      description: It has started.
      content:
        application/json:
          schema: {type: object, required: [request-id], properties: {request-id: {$ref: "#/components/schemas/Id"}}}
    ScriptLines:
      description: >-
        One JSON object on each line, sent as the script runs. The last has `done` or `errors`. To hang up cancels
        the query that is running.
      content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/ScriptLine"}}}

  schemas:
    Id: {type: string, pattern: "^[0-9a-f]{32}$"}
    Long: {type: integer, format: int64}
    Texts: {type: array, items: {type: string}}
    Counts: {type: object, additionalProperties: {$ref: "#/components/schemas/Long"}}
    Errors: {type: object, required: [errors], properties: {errors: {$ref: "#/components/schemas/Texts"}}}
    JobState: {type: string, enum: [CREATED, RESTARTING, RUNNING, FINISHED, CANCELED, FAILED]}
    JobType: {type: string, enum: [STREAMING, BATCH]}
    TargetDirectory:
      type: string
      nullable: true
      description: By default 'execution.checkpointing.savepoint-dir', or else a folder of the JobManager's.
    FormatType: {type: string, nullable: true, description: Ignored; there is one format.}
    TriggerId:
      type: string
      nullable: true
      description: 32 hexadecimal digits. A request that is repeated with the same id takes no second savepoint.

    ScriptLine:
      oneOf:
        - type: object
          description: A statement has been accepted. Its rows follow, if it has columns.
          required: [statement]
          properties:
            statement:
              type: object
              required: [line, column, notices, job, guarantee, columns, updates, bounded, plain-text]
              properties:
                line: {type: integer}
                column: {type: integer}
                notices: {$ref: "#/components/schemas/Texts"}
                job: {type: string, nullable: true}
                guarantee: {type: string, nullable: true, description: Of the job's weakest source or sink.}
                columns:
                  type: array
                  items: {type: object, required: [name, type], properties: {name: {type: string}, type: {type: string}}}
                updates: {type: boolean, description: Whether rows may be retracted.}
                bounded: {type: boolean}
                plain-text: {type: boolean, description: "One string that is best shown as it is, as from EXPLAIN."}
        - type: object
          description: A change to the result.
          required: [op, row]
          properties:
            op: {type: string, enum: ["+I", "-U", "+U", "-D"]}
            row: {type: array, items: {}}
        - type: object
          description: Sent after 15 s without another line.
          required: [waiting]
          properties:
            waiting: {type: object, required: [job], properties: {job: {$ref: "#/components/schemas/Id"}}}
        - type: object
          description: A query has finished, or an INSERT under 'table.dml-sync'. The notices count rows that were left out.
          required: [finished]
          properties:
            finished:
              type: object
              required: [job, notices]
              properties: {job: {$ref: "#/components/schemas/Id"}, notices: {$ref: "#/components/schemas/Texts"}}
        - type: object
          required: [done]
          properties:
            done: {type: object, required: [statements], properties: {statements: {type: integer}}}
        - $ref: "#/components/schemas/Errors"

    Connector:
      type: object
      required: [name, kind, description, options]
      properties:
        name: {type: string}
        kind: {type: string}
        description: {type: string}
        options:
          type: array
          items:
            type: object
            required: [name, type, required, default, description]
            properties:
              name: {type: string}
              type: {type: string}
              required: {type: boolean}
              default: {type: string, nullable: true}
              description: {type: string}

    Overview:
      type: object
      required: [taskmanagers, slots-total, slots-available, jobs-running, jobs-finished, jobs-cancelled, jobs-failed]
      properties:
        taskmanagers: {type: integer}
        slots-total: {type: integer}
        slots-available: {type: integer}
        jobs-running: {type: integer, description: Those that have not ended.}
        jobs-finished: {type: integer}
        jobs-cancelled: {type: integer}
        jobs-failed: {type: integer}
        flink-version: {type: string}
        flink-commit: {type: string}
    Config:
      type: object
      required: [refresh-interval, timezone-name, timezone-offset, flink-version, flink-revision, features]
      properties:
        refresh-interval: {type: integer}
        timezone-name: {type: string}
        timezone-offset: {type: integer}
        flink-version: {type: string}
        flink-revision: {type: string}
        features: {type: object, additionalProperties: {type: boolean}}
    Worker:
      type: object
      required: [id, path, dataPort, timeSinceLastHeartbeat, slotsNumber, freeSlots, hardware, blocked, httpAddress]
      properties:
        id: {type: string}
        path: {type: string, description: The host and port of its exchange.}
        dataPort: {type: integer}
        jmxPort: {type: integer}
        timeSinceLastHeartbeat: {type: integer, format: int64, description: "A time, as in Flink."}
        slotsNumber: {type: integer}
        freeSlots: {type: integer}
        hardware: {type: object, properties: {managedMemory: {$ref: "#/components/schemas/Long"}}}
        blocked: {type: boolean, description: It is being drained.}
        httpAddress: {type: string}

    Job:
      type: object
      required: [jid, name, state, start-time, end-time, duration, pending-operators]
      properties:
        jid: {$ref: "#/components/schemas/Id"}
        name: {type: string}
        state: {$ref: "#/components/schemas/JobState"}
        start-time: {$ref: "#/components/schemas/Long"}
        end-time: {type: integer, format: int64, description: -1 until it ends.}
        duration: {$ref: "#/components/schemas/Long"}
        pending-operators: {type: integer}
    JobSummary:
      allOf:
        - $ref: "#/components/schemas/Job"
        - type: object
          required: [last-modification, tasks, parallelism, restarts, rows-read, problem]
          properties:
            last-modification: {$ref: "#/components/schemas/Long"}
            tasks: {$ref: "#/components/schemas/Counts"}
            parallelism: {type: integer}
            restarts: {type: integer}
            rows-read: {$ref: "#/components/schemas/Long"}
            problem: {type: string, nullable: true, description: "Why it is slow or silent, or has failed."}
    JobDetails:
      allOf:
        - $ref: "#/components/schemas/Job"
        - type: object
          required: [job-type, now, timestamps, vertices, status-counts, plan]
          properties:
            isStoppable: {type: boolean}
            job-type: {$ref: "#/components/schemas/JobType"}
            maxParallelism: {type: integer}
            now: {$ref: "#/components/schemas/Long"}
            timestamps: {$ref: "#/components/schemas/Counts"}
            status-counts: {$ref: "#/components/schemas/Counts"}
            plan: {$ref: "#/components/schemas/Plan"}
            vertices:
              type: array
              items:
                type: object
                required: [id, name, maxParallelism, parallelism, status, tasks, metrics]
                properties:
                  id: {$ref: "#/components/schemas/Id"}
                  name: {type: string}
                  maxParallelism: {type: integer}
                  parallelism: {type: integer}
                  status: {type: string}
                  start-time: {$ref: "#/components/schemas/Long"}
                  end-time: {$ref: "#/components/schemas/Long"}
                  duration: {$ref: "#/components/schemas/Long"}
                  tasks: {$ref: "#/components/schemas/Counts"}
                  metrics: {$ref: "#/components/schemas/Counts"}
    Plan:
      type: object
      required: [jid, name, type, nodes]
      properties:
        jid: {$ref: "#/components/schemas/Id"}
        name: {type: string}
        type: {$ref: "#/components/schemas/JobType"}
        nodes:
          type: array
          items:
            type: object
            required: [id, parallelism, description]
            properties:
              id: {$ref: "#/components/schemas/Id"}
              parallelism: {type: integer}
              description: {type: string, description: "HTML, in which users' text is escaped."}
              inputs:
                type: array
                items:
                  type: object
                  required: [num, id, ship_strategy, exchange]
                  properties:
                    num: {type: integer}
                    id: {$ref: "#/components/schemas/Id"}
                    ship_strategy: {type: string, enum: [HASH, FORWARD, REBALANCE]}
                    exchange: {type: string}
    Exceptions:
      type: object
      required: [exceptionHistory]
      properties:
        exceptionHistory:
          type: object
          required: [entries, truncated]
          properties:
            truncated: {type: boolean}
            entries:
              type: array
              items:
                type: object
                required: [exceptionName, stacktrace, timestamp]
                properties:
                  exceptionName: {type: string, enum: [UserError, DataError, ExternalError, InternalError]}
                  stacktrace: {type: string, description: The message.}
                  timestamp: {$ref: "#/components/schemas/Long"}
                  failureLabels: {type: object}
                  concurrentExceptions: {type: array, items: {type: object}}
    Checkpoint:
      type: object
      nullable: true
      required: [className, id, status, is_savepoint, trigger_timestamp, state_size, end_to_end_duration]
      properties:
        className: {type: string, enum: [completed, failed]}
        id: {$ref: "#/components/schemas/Long"}
        status: {type: string, enum: [COMPLETED, FAILED]}
        is_savepoint: {type: boolean}
        checkpoint_type: {type: string, enum: [CHECKPOINT, SAVEPOINT]}
        trigger_timestamp: {$ref: "#/components/schemas/Long"}
        latest_ack_timestamp: {$ref: "#/components/schemas/Long"}
        state_size: {$ref: "#/components/schemas/Long"}
        end_to_end_duration: {$ref: "#/components/schemas/Long"}
        external_path: {type: string}
        discarded: {type: boolean}
        failure_timestamp: {$ref: "#/components/schemas/Long"}
        failure_message: {type: string}
    Checkpoints:
      type: object
      required: [counts, summary, latest, history]
      properties:
        counts: {$ref: "#/components/schemas/Counts"}
        summary:
          type: object
          description: Over the completed checkpoints of `history`.
          properties:
            state_size: {$ref: "#/components/schemas/Counts"}
            end_to_end_duration: {$ref: "#/components/schemas/Counts"}
        latest:
          type: object
          required: [completed, savepoint, failed, restored]
          properties:
            completed: {$ref: "#/components/schemas/Checkpoint"}
            savepoint: {$ref: "#/components/schemas/Checkpoint"}
            failed: {$ref: "#/components/schemas/Checkpoint"}
            restored:
              type: object
              nullable: true
              properties: {id: {$ref: "#/components/schemas/Long"}, external_path: {type: string}}
        history: {type: array, items: {$ref: "#/components/schemas/Checkpoint"}}
    Requirements:
      type: object
      additionalProperties:
        type: object
        required: [parallelism]
        properties:
          parallelism:
            type: object
            required: [upperBound]
            properties:
              lowerBound: {type: integer, description: Ignored; a job runs on as few as one slot.}
              upperBound: {type: integer, description: -1 follows the cluster's size.}
    SavepointOperation:
      type: object
      required: [status, operation]
      properties:
        status: {type: object, required: [id], properties: {id: {type: string, enum: [IN_PROGRESS, COMPLETED]}}}
        operation:
          type: object
          nullable: true
          description: Once it has completed, with one of the two.
          properties:
            location: {type: string}
            failure-cause:
              type: object
              required: [class, stack-trace]
              properties:
                class: {type: string}
                stack-trace: {type: string, description: The message.}
                serialized-throwable: {type: string, format: byte, description: "The same, for Flink's client."}
