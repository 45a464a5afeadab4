# Prometheus rules for flott. The thresholds suit a job that should be seconds behind: set your own.
groups:
  - name: flott
    rules:
      # A job that fails for good ends its process, and its metrics with it. Scrape flott under the job name "flott".
      - alert: FlottDown
        expr: up{job="flott"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "flott at {{ $labels.instance }} does not answer"

      - alert: FlottJobRestarting
        expr: delta(flink_jobmanager_job_numRestarts[15m]) > 2 or flink_jobmanager_job_downtime > 300000
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job_name }} keeps restarting"
          description: Its errors are on the dashboard.

      - alert: FlottLagGrowing
        expr: |
          sum by (job_name, job_id, operator_name) (flink_taskmanager_job_task_operator_pendingRecords) > 10000
          and sum by (job_name, job_id, operator_name) (deriv(flink_taskmanager_job_task_operator_pendingRecords[10m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.operator_name }} of {{ $labels.job_name }} is {{ $value | humanize }} records behind, and losing ground"

      # A source that has caught up keeps the lag of its last record, so only those that are reading count.
      - alert: FlottSourceBehind
        expr: |
          max by (job_name, job_id, operator_name) (
            flink_taskmanager_job_task_operator_currentEmitEventTimeLag
            and flink_taskmanager_job_task_operator_sourceIdleTime < 10000
          ) / 1000 > 300
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.operator_name }} of {{ $labels.job_name }} reads records that are {{ $value | humanizeDuration }} old"

      - alert: FlottSourceIdle
        expr: min by (job_name, job_id, operator_name) (flink_taskmanager_job_task_operator_sourceIdleTime) / 1000 > 3600
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.operator_name }} of {{ $labels.job_name }} has had no record for {{ $value | humanizeDuration }}"

      - alert: FlottWatermarkStalled
        expr: flott_job_stalledWatermarks > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Event time stands still in {{ $labels.job_name }} although rows arrive"
          description: The dashboard and the log name the split that holds it.

      - alert: FlottCheckpointsFailing
        expr: delta(flink_jobmanager_job_numberOfFailedCheckpoints[15m]) > 1
        labels: {severity: warning}
        annotations:
          summary: "Checkpoints of {{ $labels.job_name }} fail"

      - alert: FlottNoRecentCheckpoint
        expr: time() - (flink_jobmanager_job_lastCheckpointCompletedTimestamp > 0) / 1000 > 1800
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job_name }} has completed no checkpoint for {{ $value | humanizeDuration }}"
          description: Transactional sinks show nothing new until one completes.

      - alert: FlottBackPressure
        expr: max by (job_name, job_id, task_name) (flink_taskmanager_job_task_backPressuredTimeMsPerSecond) > 800
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.task_name }} of {{ $labels.job_name }} waits for the next stage most of the time"

      - alert: FlottRecordsDoNotParse
        expr: sum by (job_name, job_id, operator_name) (increase(flink_taskmanager_job_task_operator_numRecordsInErrors[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.operator_name }} of {{ $labels.job_name }} has records that do not parse"

      - alert: FlottMemoryNearLimit
        expr: flink_taskmanager_Status_JVM_Memory_Heap_Used / flink_taskmanager_Status_JVM_Memory_Heap_Max > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tm_id }} on {{ $labels.host }} uses {{ $value | humanizePercentage }} of its memory"
