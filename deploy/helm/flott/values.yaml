# job: runs `script` on `replicas` pods. gateway: serves the SQL gateway from one pod.
mode: job
script: ""
replicas: 1

image:
  repository: flott
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# As in Flink's config.yaml. A job needs execution.checkpointing.dir, in a place that all pods reach.
config: {}
# More flags, such as [--allow-path, /data].
args: []

# Keys of Secrets, which are mounted as files. SHOP_PASSWORD: {name: shop, key: password} gives ${SHOP_PASSWORD}.
secrets: {}
# A Secret with the keys web-token and cluster-token. If empty, one is made at the first install, and kept.
tokenSecret: ""
# A Secret of the type kubernetes.io/tls, for HTTPS.
tlsSecret: ""

web:
  address: 0.0.0.0
  # 8081 for a job and 8083 for the gateway, if empty.
  port: null
cluster:
  port: 7000
  # A pod's name in the DNS, with {} for its number. If empty, that under the chart's headless Service.
  host: ""

# The default parallelism and the memory for state follow these limits.
resources:
  limits: {cpu: "2", memory: 4Gi}
# How long a pod may take to stop at a last checkpoint.
gracePeriodSeconds: 120

# The gateway's state directory.
persistence:
  size: 10Gi
  storageClassName: null

# For the Prometheus operator.
podMonitor:
  enabled: false
  labels: {}
  tlsConfig: {}

serviceAccountAnnotations: {}
podAnnotations: {}
env: []
envFrom: []
volumes: []
volumeMounts: []
nodeSelector: {}
tolerations: []
affinity: {}
