# The engine's source is mounted, so any image with Python 3.11 will do. First:
#   kubectl create configmap charging-engine --from-file=examples/charging/engine
topology:
  subdomains:
    - name: s1
      driver: custom
      image: python:3.13-slim
      custom:
        port: 7000
        controlPort: 7001
        selfFenceSeconds: 0
        components:
          - name: processing
            main: true
            template:
              spec:
                securityContext: &pod
                  {runAsNonRoot: true, runAsUser: 999, fsGroup: 999, seccompProfile: {type: RuntimeDefault}}
                volumes: &volumes [{name: source, configMap: {name: charging-engine}}]
                containers:
                  - name: processing
                    command: [python3, /source/processing.py]
                    volumeMounts: &mounts [{name: source, mountPath: /source}]
                    securityContext: &container {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          - name: publishing
            reportsPosition: true
            template:
              spec:
                securityContext: *pod
                volumes: *volumes
                containers:
                  - name: publishing
                    command: [python3, /source/publishing.py]
                    volumeMounts: *mounts
                    securityContext: *container
