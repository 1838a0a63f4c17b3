# A small database for the hub, with no replica and no backup.
apiVersion: v1
kind: Service
metadata:
  name: testrig-postgres
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: testrig-postgres
  ports:
    - name: postgres
      port: 5432
---
# Tests run in the same namespace, and have no business here.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: testrig-postgres
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: testrig-postgres
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: testrig-hub
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: testrig-postgres
spec:
  replicas: 1
  serviceName: testrig-postgres
  selector:
    matchLabels:
      app.kubernetes.io/name: testrig-postgres
  template:
    metadata:
      labels:
        app.kubernetes.io/name: testrig-postgres
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: postgres
          image: postgres:17-bookworm
          env:
            - name: POSTGRES_USER
              value: testrig
            - name: POSTGRES_DB
              value: testrig
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: testrig-database
                  key: password
            # The volume's own top folder is root's, and may hold lost+found.
            - name: PGDATA
              value: /var/lib/postgresql/data/pgdata
          ports:
            - name: postgres
              containerPort: 5432
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=testrig]
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests:
              cpu: 250m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /var/lib/postgresql/data
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
