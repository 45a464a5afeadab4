{{- define "flott.selector" -}}
app.kubernetes.io/name: flott
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "flott.isJob" -}}
{{- if not (has .Values.mode (list "job" "gateway")) }}{{ fail "mode must be job or gateway" }}{{ end }}
{{- if eq .Values.mode "job" }}true{{ end }}
{{- end }}

{{- define "flott.webPort" -}}
{{ .Values.web.port | default (include "flott.isJob" . | empty | ternary 8083 8081) }}
{{- end }}

{{- define "flott.tokenSecret" -}}
{{ .Values.tokenSecret | default (printf "%s-tokens" .Release.Name) }}
{{- end }}
