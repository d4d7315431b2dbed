apiVersion: v1
kind: Service
metadata:
  name: capsnet
spec:
  selector: {app: capsnet}
  ports:
    - {name: http, port: 80, targetPort: http}
