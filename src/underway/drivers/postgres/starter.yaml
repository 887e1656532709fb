# A PostgreSQL pair: one active engine and its standby. Only name, driver and image are needed.
# Next: underway install -f values.yaml -n NAMESPACE
topology:
  subdomains:
    - name: s1 # clients connect to the Service of this name
      driver: postgres
      image: postgres:17.10 # a stock image, 17 or later; its major version cannot change
      protect: true # it goes on running if this entry is ever dropped
      engines: 2 # with 3, there is a standby all through an upgrade
      durability: available # strict refuses writes while there is no standby
      pool:
        enabled: true # adds the Service s1-pool, whose sessions outlast a switchover
      storage:
        size: 10Gi # of each engine's volume; it can grow, and never shrink
        # className: fast # the default is the cluster's
      resources:
        requests: {cpu: 250m, memory: 512Mi}
      config: # as in postgresql.conf
        max_connections: 100
