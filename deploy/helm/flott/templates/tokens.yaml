{{- if not .Values.tokenSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "flott.tokenSecret" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "flott.tokenSecret" . }}
data:
  {{- range list "web-token" "cluster-token" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 43 | b64enc) }}
  {{- end }}
{{- end }}
