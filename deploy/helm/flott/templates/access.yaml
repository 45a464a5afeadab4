apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
  annotations: {{ toJson .Values.serviceAccountAnnotations }}
automountServiceAccountToken: {{ include "flott.isJob" . | default "false" }}
{{- if include "flott.isJob" . }}
---
# A pod reads the number of its peers.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}
rules:
  - apiGroups: [apps]
    resources: [statefulsets]
    resourceNames: [{{ .Release.Name }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ .Release.Name }}
subjects:
  - kind: ServiceAccount
    name: {{ .Release.Name }}
    namespace: {{ quote .Release.Namespace }}
{{- end }}
