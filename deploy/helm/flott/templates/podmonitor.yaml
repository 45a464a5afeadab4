{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}
  labels: {{ toJson .Values.podMonitor.labels }}
spec:
  selector:
    # The first pod has the whole job's metrics.
    matchLabels:
      {{- include "flott.selector" . | nindent 6 }}
      statefulset.kubernetes.io/pod-name: {{ .Release.Name }}-0
  podMetricsEndpoints:
    - port: web
      scheme: {{ empty .Values.tlsSecret | ternary "http" "https" }}
      tlsConfig: {{ toJson .Values.podMonitor.tlsConfig }}
      authorization:
        credentials: {name: {{ include "flott.tokenSecret" . }}, key: web-token}
{{- end }}
