# A Valkey pair: one active engine and its standby. Only name, driver and image are needed.
# Next: underway install -f values.yaml -n NAMESPACE
topology:
  subdomains:
    - name: s1 # clients connect to the Service of this name
      driver: valkey # for Redis too
      image: valkey/valkey:9.1.0 # a stock image; change it to upgrade
      protect: true # it goes on running if this entry is ever dropped
      engines: 2 # with 3, there is a standby all through an upgrade
      durability: available # strict refuses writes while there is no standby
      storage:
        size: 1Gi # of each engine's volume; it can grow, and never shrink
        # className: fast # the default is the cluster's
      resources:
        requests: {cpu: 100m, memory: 256Mi}
      config: # as in valkey.conf
        maxmemory: 128mb
