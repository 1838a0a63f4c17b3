apiVersion: v1
kind: Service
metadata:
  name: testrig-hub
spec:
  selector:
    app.kubernetes.io/name: testrig-hub
  ports:
    - name: hub
      port: 7420
      targetPort: hub
---
# A lab has one hub. Unlike a Deployment, a StatefulSet starts no pod until the old one is gone.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: testrig-hub
spec:
  replicas: 1
  serviceName: testrig-hub
  selector:
    matchLabels:
      app.kubernetes.io/name: testrig-hub
  template:
    metadata:
      labels:
        app.kubernetes.io/name: testrig-hub
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Otherwise every start would open the key and the tokens to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: hub
          image: testrig
          args: [hub, --listen, "0.0.0.0:7420", --log-format, json]
          env:
            - name: TESTRIG_DB
              value: postgres://testrig@testrig-postgres/testrig
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef:
                  name: testrig-database
                  key: password
          ports:
            - name: hub
              containerPort: 7420
          # An upgrade may have to change the database before the hub listens.
          startupProbe:
            tcpSocket:
              port: hub
            periodSeconds: 2
            failureThreshold: 150
          # /healthz fails while the database does, and restarting the hub would not cure that.
          livenessProbe:
            tcpSocket:
              port: hub
          readinessProbe:
            httpGet:
              scheme: HTTPS
              path: /healthz
              port: hub
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 5
          resources:
            requests:
              cpu: 250m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /var/lib/testrig
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir: {}
  # The key, the tokens, deployed files and artifacts. The claim outlasts the StatefulSet.
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 20Gi
