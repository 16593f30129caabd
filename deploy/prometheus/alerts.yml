groups:
  - name: millrace
    rules:
      - alert: MillraceJobManagerDown
        expr: up{role="jobmanager"} == 0 or absent(up{role="jobmanager"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The JobManager does not answer"
          description: "No job runs without it. Start it again on the same data folder."

      - alert: MillraceNoWorkers
        expr: millrace_workers == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The cluster has no worker"
          description: "Start a TaskManager, or read in its log why it cannot register."

      - alert: MillraceJobFailed
        expr: millrace_jobs{state="failed"} > millrace_jobs{state="failed"} offset 15m
        labels: {severity: critical}
        annotations:
          summary: "A job has failed for good"
          description: "Run: millrace list"

      - alert: MillraceJobNotRunning
        expr: avg_over_time(millrace_job_running[2m]) < 0.5 and millrace_job_running
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Job {{ $labels.job_name }} is not running"
          description: "Run: millrace status {{ $labels.job_id }}"

      - alert: MillraceJobRestarting
        expr: increase(millrace_job_restarts_total[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.job_name }} keeps restarting"
          description: "Run: millrace status {{ $labels.job_id }}"

      - alert: MillraceCheckpointsFailing
        expr: millrace_job_problem{kind="checkpoint_trouble"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Checkpoints of job {{ $labels.job_name }} fail or hang"
          description: "Run: millrace status {{ $labels.job_id }}"

      - alert: MillraceWatermarkHeld
        expr: millrace_job_problem{kind="watermark_held"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A silent split holds back the watermark of job {{ $labels.job_name }}"
          description: "Run: millrace status {{ $labels.job_id }}"

      - alert: MillraceJobSaturated
        expr: avg_over_time(millrace_job_problem{kind="bottleneck"}[5m]) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "An operator of job {{ $labels.job_name }} has no time to spare"
          description: "Run: millrace status {{ $labels.job_id }}"

      - alert: MillraceSourceLagging
        expr: max by (job_id, job_name, table) (millrace_source_lag_seconds and millrace_source_silence_seconds < 60) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.job_name }} reads rows of {{ $labels.table }} more than 5 minutes after their event time"
          description: "Run: millrace status {{ $labels.job_id }}"

      - alert: MillraceLateRows
        expr: sum by (job_id, job_name) (increase(millrace_late_rows_total[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.job_name }} drops late rows"
          description: "Run: millrace status {{ $labels.job_id }}"

      - alert: MillraceBadRecords
        expr: sum by (job_id, job_name, table) (increase(millrace_bad_records_skipped_total[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.job_name }} skips malformed records of {{ $labels.table }}"
          description: "Run: millrace status {{ $labels.job_id }}"

      - alert: MillraceStateOnDisk
        expr: millrace_state_spilled_bytes > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Worker {{ $labels.instance }} keeps state on disk"
          description: "Jobs go on more slowly. Raise --memory, add workers, or SET 'table.exec.state.ttl'."
