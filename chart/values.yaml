topology:
  layout: compact
  # subdomains: a list, which a hub must have. Its entries need only name, driver and image. See docs/values.md.

# Underway's own image. An empty tag means the chart's version.
image:
  repository: underway
  tag: ""
  pullPolicy: IfNotPresent

# The Secrets with registries' logins, for every pod in this cluster: [{name: regcred}].
imagePullSecrets: []

# Underway's parts and engines use TLS with each other. Say false where a mesh does that. See docs/tls.md.
internalTls: true

# The `resources` and `pod` of the masters, the agent, roles, hooks and Jobs. See docs/pods.md.
operators: {}

router:
  # It takes `resources` and `pod` too.
  replicas: 2
  # How long a router that is drained or replaced waits for the sessions that are not idle.
  drainSeconds: 300
  # A Secret with tls.crt and tls.key of your own, for sub-domains with clientTls.
  tlsSecret: ""

routes:
  # Serve the cluster's OpenShift Routes, which needs rights in every namespace. See docs/ingress.md.
  enabled: false

releases:
  # Let a Release upgrade this cluster's nodes and charts. That makes the agent as good as cluster-admin.
  enabled: false
  # Stand in for System Upgrade Controller and Helm Controller, also as cluster-admin. See docs/release-steps.md#the-built-in-executors.
  executors: false
  helmImage: alpine/helm:3.19.0

monitoring:
  # A PodMonitor and the alert rules, which need the Prometheus Operator's CRDs. See docs/monitoring.md.
  enabled: false

hooks:
  # Keep it below Helm's --timeout, or a hook may act after Helm has given up.
  deadlineSeconds: 270
