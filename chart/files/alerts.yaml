# Underway's alerts, for the Prometheus of the hub's cluster. See docs/monitoring.md.
#
# Only the leading masters tell of the topology, so a change of leader brings a gap, and then other `pod`
# labels. The recorded series have no such labels, and each alert looks 5 minutes back over a gap.
groups:
  - name: underway
    interval: 30s
    rules:
      - record: subdomain:underway_subdomain_writable:max
        expr: max by (namespace, subdomain) (underway_subdomain_writable{namespace!=""})
      - record: subdomain:underway_subdomain_ready:max
        expr: max by (namespace, subdomain) (underway_subdomain_ready{namespace!=""})
      - record: subdomain:underway_subdomain_epoch:max
        expr: max by (namespace, subdomain) (underway_subdomain_epoch{namespace!=""})
      - record: subdomain:underway_subdomain_set_aside:max
        expr: max by (namespace, subdomain) (underway_subdomain_set_aside{namespace!=""})
      # A standby counts only once the active has a partner on another node. One engine is meant to be alone.
      - record: subdomain:underway_subdomain_standbys_in_sync:protected
        expr: |
          max by (namespace, subdomain) (
            (
              underway_subdomain_standbys_in_sync{namespace!=""} * underway_subdomain_protected{namespace!=""}
              or underway_subdomain_protected{namespace!=""} == 0
            )
            and underway_subdomain_engines_wanted{namespace!=""} > 1
          )
      - record: cluster_name:underway_agent_connected:max
        expr: max by (namespace, cluster_name) (underway_agent_connected{namespace!=""})
      - record: namespace:underway_release_steps:hub_nodes_in_progress
        expr: |
          sum by (namespace) (
            underway_release_steps{namespace!="", cluster_name="hub", phase!="charts", state="InProgress"}
          )
          or 0 * max by (namespace) (underway_subdomains{namespace!=""})

      - alert: UnderwayNoWriter
        expr: last_over_time(subdomain:underway_subdomain_writable:max{namespace!=""}[5m]) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.subdomain }} in {{ $labels.namespace }} takes no writes"
          description: "`underway why {{ $labels.subdomain }} -n {{ $labels.namespace }}` says why, and what to do."
          runbook: docs/runbooks.md#underwaynowriter

      - alert: UnderwayNoRouter
        expr: |
          max by (namespace) (max_over_time(underway_subdomains{namespace!=""}[5m])) > 0
          unless on (namespace) underway_router_serving{namespace!=""} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No router in {{ $labels.namespace }} is serving"
          description: Either clients in the hub cannot connect, or Prometheus cannot see the routers.
          runbook: docs/runbooks.md#underwaynorouter

      # An upgrade takes one standby away, switches over, and takes the other. Each gets its own 15 minutes.
      - alert: UnderwayNoStandby
        expr: |
          last_over_time(subdomain:underway_subdomain_standbys_in_sync:protected{namespace!=""}[5m]) == 0
          unless changes(subdomain:underway_subdomain_epoch:max{namespace!=""}[1m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subdomain }} in {{ $labels.namespace }} has no standby in sync on another node"
          description: >-
            The loss of its active's node would leave no copy to fail over to.
            `underway why {{ $labels.subdomain }} -n {{ $labels.namespace }}` says what holds the standby up.
          runbook: docs/runbooks.md#underwaynostandby

      # A switchover that follows takes the failover's place in the metric, so this looks back.
      - alert: UnderwayFailover
        expr: |
          time() - max by (namespace, subdomain) (max_over_time(
            underway_subdomain_last_change_timestamp_seconds{namespace!="", kind!="Switchover"}[15m]
          )) < 15 * 60
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subdomain }} in {{ $labels.namespace }} has failed over"
          description: >-
            Its active has changed without a plan.
            `underway history {{ $labels.subdomain }} -n {{ $labels.namespace }}` says why, and at which positions.
          runbook: docs/runbooks.md#underwayfailover

      - alert: UnderwaySetAside
        expr: last_over_time(subdomain:underway_subdomain_set_aside:max{namespace!=""}[5m]) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subdomain }} in {{ $labels.namespace }} has data set aside"
          description: >-
            An engine keeps a copy that may hold writes which no other has, and that takes room until it is deleted.
            `underway why {{ $labels.subdomain }} -n {{ $labels.namespace }}` says where it is.
          runbook: docs/runbooks.md#underwaysetaside

      # A new leader or agent may begin a wait again, and the longest deadline is 10 minutes.
      - alert: UnderwayRolloutStalled
        expr: |
          max by (namespace, subdomain, reason) (max_over_time(
            underway_subdomain_stalled{namespace!="", reason!~"Paused|AwaitingApproval|OneWayDoor|AgentSilent"}[15m]
          ))
          and max by (namespace, subdomain, reason) (max_over_time(underway_subdomain_waiting{namespace!=""}[5m]))
          unless on (namespace, subdomain) last_over_time(subdomain:underway_subdomain_ready:max{namespace!=""}[5m]) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subdomain }} in {{ $labels.namespace }} is stalled: {{ $labels.reason }}"
          description: "`underway why {{ $labels.subdomain }} -n {{ $labels.namespace }}` says what it waits for."
          runbook: docs/runbooks.md#underwayrolloutstalled

      - alert: UnderwayReleaseStalled
        expr: |
          max by (namespace, release, reason) (max_over_time(
            underway_release_stalled{namespace!="", reason!~"Paused|Queued"}[35m]
          ))
          and max by (namespace, release, reason) (max_over_time(underway_release_waiting{namespace!=""}[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The Release {{ $labels.release }} in {{ $labels.namespace }} is stalled: {{ $labels.reason }}"
          description: "`underway status -n {{ $labels.namespace }}` says what it waits for."
          runbook: docs/runbooks.md#underwayreleasestalled

      # An agent is away while the node with its API server reboots. The Release has a deadline for that.
      - alert: UnderwayAgentSilent
        expr: |
          last_over_time(cluster_name:underway_agent_connected:max{namespace!=""}[5m]) == 0
          unless on (namespace, cluster_name) (
            max_over_time(underway_release_steps{namespace!="", phase!="charts", state="InProgress"}[2m])
            unless on (namespace, release) (
              max_over_time(underway_release_stalled{namespace!=""}[35m])
              and on (namespace, release, reason) max_over_time(underway_release_waiting{namespace!=""}[5m])
            )
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The agent of {{ $labels.cluster_name }} in {{ $labels.namespace }} is silent"
          description: Its engines are probably serving, but nobody watches them, and there is no failover for them.
          runbook: docs/runbooks.md#underwayagentsilent

      - alert: UnderwayRolloutPaused
        expr: |
          max by (namespace, subdomain) (
            max_over_time(underway_subdomain_paused{namespace!=""}[5m])
            or max_over_time(underway_subdomain_waiting{namespace!="", reason=~"AwaitingApproval|OneWayDoor"}[5m])
          ) == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subdomain }} in {{ $labels.namespace }} has waited for a person for a day"
          description: >-
            It is paused, or waits for approval.
            `underway why {{ $labels.subdomain }} -n {{ $labels.namespace }}` gives the command that lets it go on.
          runbook: docs/runbooks.md#underwayrolloutpaused

      - alert: UnderwayReleasePaused
        expr: max by (namespace, release) (max_over_time(underway_release_paused{namespace!=""}[5m])) == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "The Release {{ $labels.release }} in {{ $labels.namespace }} has been paused for a day"
          description: "`underway resume {{ $labels.release }} -n {{ $labels.namespace }}` lets it go on."
          runbook: docs/runbooks.md#underwayreleasepaused

      - alert: UnderwayDrainBlocked
        expr: max by (namespace, subdomain, blocker) (max_over_time(underway_subdomain_drain_blocked{namespace!=""}[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subdomain }} in {{ $labels.namespace }} holds up a drain"
          description: "{{ $labels.blocker }}"
          runbook: docs/runbooks.md#underwaydrainblocked

      - alert: UnderwayEngineAiling
        expr: max by (namespace, subdomain, engine) (max_over_time(underway_engine_ailments{namespace!=""}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.engine }} in {{ $labels.namespace }} is ailing"
          description: >-
            Its memory, volume or retained WAL may be filling up.
            `kubectl describe engine {{ $labels.engine }} -n {{ $labels.namespace }}` has the warning.
          runbook: docs/runbooks.md#underwayengineailing

      - alert: UnderwayWatchSilent
        expr: max by (namespace, pod) (underway_watch_age_seconds{namespace!=""}) > 90
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} in {{ $labels.namespace }} hears nothing from the API server"
          description: It goes on with what it last knew, and changes do not reach it.
          runbook: docs/runbooks.md#underwaywatchsilent

      # A namespace is expected to have masters if it had them within the hour, or if an agent there seeks them.
      # They stop while the node with their API server reboots, for which a Release gets 10 minutes more.
      - alert: UnderwayMastersAbsent
        expr: |
          (
            group by (namespace) (
              max_over_time(underway_subdomains{namespace!=""}[1h]) or underway_uplink_connected{namespace!=""} == 0
            )
            unless group by (namespace) (underway_subdomains{namespace!=""})
            unless last_over_time(namespace:underway_release_steps:hub_nodes_in_progress{namespace!=""}[10m]) > 0
          )
          or absent_over_time(underway_subdomains{namespace!=""}[1h])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No leading masters are scraped{{ with $labels.namespace }} in {{ . }}{{ end }}"
          description: Either there is no failover, or Prometheus cannot see them. No other alert can fire meanwhile.
          runbook: docs/runbooks.md#underwaymastersabsent
