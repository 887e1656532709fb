# The next version of service.py, from the ConfigMap `charging-canary`, and a Route that gives it a tenth.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: charging-canary
spec:
  replicas: 1
  selector:
    matchLabels: {app: charging-canary}
  template:
    metadata:
      labels: {app: charging-canary}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: charging
          image: underway:0.3.0 # as `image` in the chart's values
          command: [python, /app/service.py]
          env:
            - {name: VERSION, value: canary}
            - {name: HOST, value: 0.0.0.0}
            - {name: VALKEY_HOST, value: s1}
            - name: VALKEY_USERNAME
              valueFrom: {secretKeyRef: {name: s1-credentials, key: username}}
            - name: VALKEY_PASSWORD
              valueFrom: {secretKeyRef: {name: s1-credentials, key: password}}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
          resources:
            requests: {cpu: 20m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: code, mountPath: /app}
      volumes:
        - name: code
          configMap: {name: charging-canary}
---
apiVersion: v1
kind: Service
metadata:
  name: charging-canary
spec:
  selector: {app: charging-canary}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: charging
spec:
  host: charging.example.com
  port: {targetPort: http}
  to: {kind: Service, name: charging, weight: 90}
  alternateBackends:
    - {kind: Service, name: charging-canary, weight: 10}
