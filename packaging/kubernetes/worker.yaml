# It has no `replicas`, so applying it again does not undo `kubectl scale`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: testrig-worker
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: testrig-worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: testrig-worker
    spec:
      # Tests run in this pod, and must not get its rights in the cluster.
      automountServiceAccountToken: false
      enableServiceLinks: false
      # On SIGTERM a worker lets its running tests finish, and by default one may take five minutes.
      terminationGracePeriodSeconds: 360
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: worker
          image: testrig
          args:
            - worker
            - --ephemeral
            - --name=$(POD_NAME)
            - --log-format=json
            # As many as the CPUs requested below. The default would be all the node's cores.
            - --threads=2
            - --slots=2
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: TESTRIG_HUB
              value: wss://testrig-hub:7420
            - name: TESTRIG_TOKEN
              valueFrom:
                secretKeyRef:
                  name: testrig-worker
                  key: token
          # There is no CPU limit, since throttling would show as the target's latency.
          resources:
            requests:
              cpu: "2"
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /var/lib/testrig
      volumes:
        # It keeps the worker's secret, and so its name, when the container restarts.
        - name: data
          emptyDir: {}
