# docker compose up --scale taskmanager=3
# The JobManager's log has the link to its web UI. Grafana is on port 3000, and Prometheus on 9090.
name: millrace

x-millrace: &millrace
  image: millrace
  pull_policy: never
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  jobmanager:
    <<: *millrace
    build: {context: ., dockerfile: deploy/Dockerfile} # The other services use its image.
    command: [jobmanager]
    environment:
      MILLRACE_ADVERTISE: localhost
    ports: ["127.0.0.1:8081:8081"]
    volumes:
      - jobmanager:/var/lib/millrace
      - token:/var/lib/millrace-token # It makes the token on its first start.
      - output:/output
    healthcheck:
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:8081/readyz"]
      interval: 5s
      start_period: 30s
    restart: unless-stopped

  taskmanager:
    <<: *millrace
    command: [taskmanager]
    environment:
      MILLRACE_JOBMANAGER: jobmanager:6123
      MILLRACE_SLOTS: "2"
      MILLRACE_MEMORY: 1g
    volumes:
      - token:/var/lib/millrace-token:ro
      - output:/output
    healthcheck:
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:9249/readyz"]
      interval: 5s
      start_period: 30s
    depends_on:
      jobmanager: {condition: service_healthy}
    stop_grace_period: 30s # It moves its jobs away first.
    restart: unless-stopped

  # Submits the example job, unless the JobManager has it from an earlier start.
  example:
    <<: *millrace
    entrypoint: [sh, -c]
    command: [millrace status example 2>/dev/null || millrace sql -f /example.sql]
    environment:
      MILLRACE_CLUSTER: jobmanager:6123
    volumes:
      - token:/var/lib/millrace-token:ro
      - ./deploy/compose/example.sql:/example.sql:ro
    depends_on:
      taskmanager: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]
      interval: 5s
      start_period: 30s
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      # Visitors can only look, and nobody can log in with a password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/millrace.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 5s
      start_period: 60s
    depends_on:
      prometheus: {condition: service_healthy}
    restart: unless-stopped

volumes:
  jobmanager:
  token:
  output:
  prometheus:
