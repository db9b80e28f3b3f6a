# Needs an image with the tidegate binary on its path, and:
#   kubectl create configmap tidegate-pipeline --from-file=pipeline.toml
#   kubectl create secret generic tidegate-tls --from-file=ca.pem --from-file=node.pem --from-file=node.key
#   kubectl create secret generic tidegate-environment --from-literal=KAFKA_BROKERS=... \
#     --from-literal=TIDEGATE_TOKEN=... --from-literal=TIDEGATE_ADMIN_TOKEN=...
apiVersion: v1
kind: Service
metadata:
  name: tidegate
spec:
  clusterIP: None
  # Nodes must reach each other before they are ready.
  publishNotReadyAddresses: true
  selector:
    app: tidegate
  ports:
    - { name: http, port: 9464 }
    - { name: links, port: 9465 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tidegate
spec:
  serviceName: tidegate
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: tidegate
  template:
    metadata:
      labels:
        app: tidegate
    spec:
      terminationGracePeriodSeconds: 60
      # A service named tidegate-X would otherwise set TIDEGATE_X_* in the environment.
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000 }
      containers:
        - name: tidegate
          image: tidegate
          command: [tidegate, run, /etc/tidegate/pipeline.toml]
          env:
            - name: POD
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
            - { name: TIDEGATE_CLUSTER, value: scoring }
            - { name: TIDEGATE_NAME, value: $(POD) }
            - { name: TIDEGATE_STATE, value: /var/lib/tidegate }
            - { name: TIDEGATE_LISTEN, value: "0.0.0.0:9464" }
            - { name: TIDEGATE_LISTEN_CERT, value: /etc/tidegate-tls/node.pem }
            - { name: TIDEGATE_LISTEN_KEY, value: /etc/tidegate-tls/node.key }
            - { name: TIDEGATE_ADVERTISE, value: "$(POD).tidegate.$(NAMESPACE).svc:9465" }
            - { name: TIDEGATE_BIND, value: "0.0.0.0:9465" }
            - { name: TIDEGATE_TLS_CA, value: /etc/tidegate-tls/ca.pem }
            - { name: TIDEGATE_TLS_CERT, value: /etc/tidegate-tls/node.pem }
            - { name: TIDEGATE_TLS_KEY, value: /etc/tidegate-tls/node.key }
          envFrom:
            - secretRef: { name: tidegate-environment }
          ports:
            - { name: http, containerPort: 9464 }
            - { name: links, containerPort: 9465 }
          livenessProbe:
            httpGet: { path: /live, port: http, scheme: HTTPS }
            initialDelaySeconds: 30
          readinessProbe:
            httpGet: { path: /ready, port: http, scheme: HTTPS }
            periodSeconds: 2
          volumeMounts:
            - { name: pipeline, mountPath: /etc/tidegate, readOnly: true }
            - { name: tls, mountPath: /etc/tidegate-tls, readOnly: true }
            - { name: state, mountPath: /var/lib/tidegate }
      volumes:
        - name: pipeline
          configMap: { name: tidegate-pipeline }
        - name: tls
          secret: { secretName: tidegate-tls }
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
