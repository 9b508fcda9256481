apiVersion: apps/v1
kind: Deployment
metadata:
  name: ionos-machine
  namespace: ionos-machine
spec:
  replicas: 2
  # Only the leader is ready, so a rolling update would wait for ever, and so would a progress deadline.
  strategy: { type: Recreate }
  progressDeadlineSeconds: 2147483647
  selector:
    matchLabels: { app.kubernetes.io/name: ionos-machine }
  template:
    metadata:
      labels: { app.kubernetes.io/name: ionos-machine }
    spec:
      serviceAccountName: ionos-machine
      tolerations:
        - { key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule }
      affinity:
        nodeAffinity:
          # It must keep running when its pools are at zero or stopped.
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - { key: node-role.kubernetes.io/control-plane, operator: Exists }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: ionos-machine }
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: ionos-machine
          # Build deploy/Dockerfile, push it, and name it here.
          image: registry.example.com/ionos-machine:0.2.0
          args:
            - serve
            - /etc/ionos-machine/pools/pools.yaml
            - --store=kubernetes
            - --listen=0.0.0.0:8080
            - --api-token-file=/etc/ionos-machine/credentials/api-token
            - --grpc-listen=0.0.0.0:8086
            - --grpc-cert=/etc/ionos-machine/grpc/tls.crt
            - --grpc-key=/etc/ionos-machine/grpc/tls.key
            - --grpc-client-ca=/etc/ionos-machine/grpc/ca.crt
          env:
            - name: IONOS_TOKEN
              valueFrom:
                secretKeyRef: { name: ionos-machine-credentials, key: ionos-token }
          ports:
            - { name: http, containerPort: 8080 }
            - { name: grpc, containerPort: 8086 }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: pools, mountPath: /etc/ionos-machine/pools, readOnly: true }
            - { name: credentials, mountPath: /etc/ionos-machine/credentials, readOnly: true }
            - { name: grpc, mountPath: /etc/ionos-machine/grpc, readOnly: true }
      volumes:
        - name: pools
          configMap: { name: ionos-machine-pools }
        - name: credentials
          secret: { secretName: ionos-machine-credentials, defaultMode: 288 } # 0440
        - name: grpc
          secret: { secretName: ionos-machine-grpc, defaultMode: 288 }
---
apiVersion: v1
kind: Service
metadata:
  name: ionos-machine
  namespace: ionos-machine
spec:
  selector: { app.kubernetes.io/name: ionos-machine }
  ports:
    - { name: http, port: 8080, targetPort: http }
    - { name: grpc, port: 8086, targetPort: grpc }
