apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  config.yaml: {{ toYaml .Values.config | quote }}
  {{- if include "flott.isJob" . }}
  {{- if not (regexMatch "(?s)checkpoint.*[. ]dir:" (toYaml .Values.config)) }}
  {{- fail "a job needs execution.checkpointing.dir under config" }}
  {{- end }}
  {{ .Release.Name }}.sql: {{ required "a job needs a script: --set-file script=job.sql" .Values.script | quote }}
  {{- end }}
