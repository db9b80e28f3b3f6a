# Needs an image with the tidegate binary on its path, and:
#   kubectl create configmap tidegate-pipeline --from-file=pipeline.toml
#   kubectl create secret generic tidegate-tls --from-file=ca.pem --from-file=node.pem --from-file=node.key
#   kubectl create secret generic tidegate-environment --from-literal=KAFKA_BROKERS=... --from-literal=TIDEGATE_TOKEN=...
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
      securityContext: { runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000 }
      containers:
        - name: tidegate
          image: tidegate
          command: [tidegate, run, /etc/tidegate/pipeline.toml]
          args:
            - --cluster=scoring
            - --name=$(POD)
            - --state=/var/lib/tidegate
            - --listen=0.0.0.0:9464
            - --advertise=$(POD).tidegate.$(NAMESPACE).svc:9465
            - --bind=0.0.0.0:9465
            - --tls-ca=/etc/tidegate-tls/ca.pem
            - --tls-cert=/etc/tidegate-tls/node.pem
            - --tls-key=/etc/tidegate-tls/node.key
          env:
            - name: POD
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
          envFrom:
            - secretRef: { name: tidegate-environment }
          ports:
            - { name: http, containerPort: 9464 }
            - { name: links, containerPort: 9465 }
          readinessProbe:
            httpGet: { path: /ready, port: http }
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
