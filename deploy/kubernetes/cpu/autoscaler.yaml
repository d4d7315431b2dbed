apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: capsnet
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: capsnet}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
