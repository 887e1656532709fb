# A sub-domain needs only name, driver and image. docs/values.md describes every field.
topology:
  subdomains:
    - name: s1
      driver: valkey
      image: valkey/valkey:9.1.0

    - name: sessions
      driver: valkey
      image: valkey/valkey:9.1.0
      engines: 3
      durability: strict # refuse writes rather than run without a standby
      storage: {size: 2Gi}
      resources:
        requests: {cpu: 100m, memory: 256Mi}
      config:
        maxmemory: 128mb
        maxmemory-policy: allkeys-lru

    - name: billing
      driver: postgres
      image: postgres:17.10
      storage: {size: 10Gi}
      config: {max_connections: 300}
      databases: [{name: app, extensions: [citext]}, {name: reports}]
      users:
        - {name: analyst, access: read}
        - {name: reporter, access: owner, databases: [reports]}
