# A pair of your own engine. Put in its image and its ports; `underway driver check` tests it first.
# Next: underway install -f values.yaml -n NAMESPACE
topology:
  subdomains:
    - name: s1 # clients connect to the Service of this name
      driver: custom
      image: example.com/your-engine:1.0
      protect: true # it goes on running if this entry is ever dropped
      storage:
        size: 1Gi # of each engine's volume, at /data; it can grow, and never shrink
      config: # environment variables
        LOG_LEVEL: info
      custom: # the two ports and the bound cannot change later
        port: 7000 # where clients connect
        controlPort: 7001 # where the engine answers Underway's HTTP calls
        selfFenceSeconds: 0 # how long it may acknowledge writes without its follower
        components: # the pods of one engine, started in this order
          - name: engine
            main: true # it holds the data, and runs the image above
            template: # this one passes the restricted Pod Security level
              spec:
                securityContext:
                  runAsNonRoot: true
                  runAsUser: 999
                  fsGroup: 999
                  seccompProfile: {type: RuntimeDefault}
                containers:
                  - name: engine
                    securityContext:
                      allowPrivilegeEscalation: false
                      capabilities: {drop: [ALL]}
