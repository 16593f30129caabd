apiVersion: v1
kind: Service
metadata:
  name: millrace-jobmanager
spec:
  selector: {app.kubernetes.io/component: jobmanager}
  ports:
    - {name: rpc, port: 6123}
    - {name: http, port: 8081}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: millrace-jobmanager
spec:
  serviceName: millrace-jobmanager
  replicas: 1 # Its volume holds the catalog, the jobs and their checkpoints.
  selector:
    matchLabels: {app.kubernetes.io/component: jobmanager}
  template:
    metadata:
      labels: {app.kubernetes.io/component: jobmanager}
    spec:
      containers:
        - name: millrace
          args: [jobmanager]
          env:
            - {name: MILLRACE_ADVERTISE, value: millrace-jobmanager}
          ports:
            - {name: rpc, containerPort: 6123}
            - {name: http, containerPort: 8081}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
