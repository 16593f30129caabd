apiVersion: apps/v1
kind: Deployment
metadata:
  name: millrace-taskmanager
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/component: taskmanager}
  template:
    metadata:
      labels: {app.kubernetes.io/component: taskmanager}
    spec:
      # After SIGTERM a worker has its jobs moved away through a checkpoint, and waits up to 25 s for that.
      terminationGracePeriodSeconds: 35
      containers:
        - name: millrace
          args: [taskmanager]
          env:
            - {name: MILLRACE_JOBMANAGER, value: "millrace-jobmanager:6123"}
            - {name: MILLRACE_RPC_PORT, value: "6122"}
            - name: MILLRACE_ADVERTISE
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: MILLRACE_SLOTS
              valueFrom:
                resourceFieldRef: {resource: requests.cpu}
          ports:
            - {name: rpc, containerPort: 6122}
            - {name: http, containerPort: 9249}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
      volumes:
        - {name: data, emptyDir: {}} # Only a cache.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: millrace-taskmanager
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: taskmanager}
