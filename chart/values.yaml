topology:
  layout: compact
  # A sub-domain needs only name, driver and image. docs/values.md has the rest.
  subdomains: []

# Underway's own image. An empty tag means the chart's version.
image:
  repository: underway
  tag: ""
  pullPolicy: IfNotPresent

hooks:
  # Keep it below Helm's --timeout, or a hook may act after Helm has given up.
  deadlineSeconds: 270
