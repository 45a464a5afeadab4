{{- $isJob := include "flott.isJob" . }}
{{- $web := printf "%s:%s" .Values.web.address (include "flott.webPort" .) }}
{{- $scheme := empty .Values.tlsSecret | ternary "HTTP" "HTTPS" }}
{{- $host := .Values.cluster.host | default (printf "%s-{}.%s-pods.%s.svc" .Release.Name .Release.Name .Release.Namespace) }}
{{- $tokens := include "flott.tokenSecret" . }}
{{- $secrets := merge (dict "FLOTT_WEB_TOKEN" (dict "name" $tokens "key" "web-token")) .Values.secrets }}
{{- if $isJob }}
{{- $_ := set $secrets "FLOTT_CLUSTER_TOKEN" (dict "name" $tokens "key" "cluster-token") }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
spec:
  serviceName: {{ .Release.Name }}-pods
  replicas: {{ if $isJob }}{{ .Values.replicas }}{{ else }}1{{ end }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "flott.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "flott.selector" . | nindent 8 }}
      # A new script or setting replaces the pods.
      annotations: {{ merge (dict "checksum/config" (include (print .Template.BasePath "/configmap.yaml") . | sha256sum)) .Values.podAnnotations | toJson }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      terminationGracePeriodSeconds: {{ add .Values.gracePeriodSeconds 5 }}
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 9999
        fsGroup: 9999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: flott
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- if $isJob }}
            - run
            - {{ printf "--stateful-set=%s:%v" $host .Values.cluster.port | quote }}
            - {{ printf "--web=%s" $web | quote }}
            - /etc/flott/config/{{ .Release.Name }}.sql
            {{- else }}
            - gateway
            - {{ printf "--listen=%s" $web | quote }}
            - --state=/var/lib/flott
            {{- end }}
            - --config=/etc/flott/config/config.yaml
            - -Dflott.stop.grace-period={{ .Values.gracePeriodSeconds }}s
            - --log-format=json
            {{- range .Values.args }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: XDG_CACHE_HOME, value: /tmp}
            {{- range $name, $_ := $secrets }}
            - {name: {{ $name }}_FILE, value: /etc/flott/secrets/{{ $name }}}
            {{- end }}
            {{- if .Values.tlsSecret }}
            - {name: FLOTT_WEB_CERTIFICATE, value: /etc/flott/tls/tls.crt}
            - {name: FLOTT_WEB_KEY, value: /etc/flott/tls/tls.key}
            {{- end }}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          envFrom: {{ toJson .Values.envFrom }}
          ports:
            - {name: web, containerPort: {{ include "flott.webPort" . }}}
          livenessProbe:
            httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            # A job's new pod cannot run before all are new, so a rolling update must not wait for /readyz.
            httpGet: {path: {{ if $isJob }}/healthz{{ else }}/readyz{{ end }}, port: web, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/flott/config}
            - {name: secrets, mountPath: /etc/flott/secrets}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.tlsSecret }}
            - {name: tls, mountPath: /etc/flott/tls}
            {{- end }}
            {{- if not $isJob }}
            - {name: state, mountPath: /var/lib/flott}
            {{- end }}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ .Release.Name }}}}
        - {name: tmp, emptyDir: {}}
        - name: secrets
          projected:
            sources:
              {{- range $name, $secret := $secrets }}
              - secret: {name: {{ quote $secret.name }}, items: [{key: {{ quote $secret.key }}, path: {{ quote $name }}}]}
              {{- end }}
        {{- if .Values.tlsSecret }}
        - {name: tls, secret: {secretName: {{ quote .Values.tlsSecret }}}}
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
  {{- if not $isJob }}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- if kindIs "string" .Values.persistence.storageClassName }}
        storageClassName: {{ quote .Values.persistence.storageClassName }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.persistence.size }}
  {{- end }}
