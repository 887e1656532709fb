# Runs service.py from the ConfigMap `charging`, on Underway's image, which has Python and the two libraries.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: charging
spec:
  replicas: 2
  selector:
    matchLabels: {app: charging}
  template:
    metadata:
      labels: {app: charging}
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
          configMap: {name: charging}
---
apiVersion: v1
kind: Service
metadata:
  name: charging
spec:
  selector: {app: charging}
  ports:
    - {name: http, port: 80, targetPort: http}
