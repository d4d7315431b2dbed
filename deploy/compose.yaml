# docker compose -f deploy/compose.yaml up --build
# docker compose -f deploy/compose.yaml --profile gpu up --build capsnet-gpu
name: capsnet

x-service: &service
  ports:
    - "${CAPSNET_HTTP_HOST:-127.0.0.1}:${CAPSNET_HTTP_PORT:-8000}:8000"
  environment:  # each is passed on from the shell or from deploy/.env, if it is set there
    CAPSNET_CHECKPOINTS:  # for example /models/pets, which is runs/pets in the clone
    CAPSNET_WORKERS:
    CAPSNET_DEVICE:
    CAPSNET_ENGINE:
    CAPSNET_API_KEY:
    CAPSNET_PUBLIC_METRICS:
    CAPSNET_CORS_ORIGINS:
    CAPSNET_ROOT_PATH:
    CAPSNET_ACCESS_LOG:
    CAPSNET_MAX_BODY_BYTES:
    CAPSNET_MAX_IMAGE_PIXELS:
    CAPSNET_MAX_DECODE_BYTES:
    CAPSNET_MAX_REQUEST_PIXELS:
    CAPSNET_MAX_BATCH_FILES:
    CAPSNET_MAX_ROUTING_FILES:
    CAPSNET_QUEUE_REQUESTS:
    CAPSNET_QUEUE_BYTES:
    CAPSNET_QUEUE_PIXELS:
    CAPSNET_RECEIVE_BUFFER_BYTES:
    CAPSNET_HEADER_TIMEOUT:
    CAPSNET_STALL_TIMEOUT:
    CAPSNET_UPLOAD_TIMEOUT:
    CAPSNET_HANG_TIMEOUT:
    CAPSNET_DRAIN_SECONDS:
    CAPSNET_SHUTDOWN_TIMEOUT:
  volumes:
    - type: bind
      source: ${CAPSNET_MODELS:-../runs}
      target: /models
      read_only: true
      bind: {create_host_path: false}  # it would belong to root, and training could not write there
  read_only: true
  tmpfs:
    - /tmp:size=64m
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 30s

services:
  capsnet:
    <<: *service
    image: capsnet
    build: {context: .., target: cpu}
    deploy:
      resources:
        limits: {cpus: "2", memory: 1536M}

  capsnet-gpu:
    <<: *service
    profiles: [gpu]
    image: capsnet-gpu
    build: {context: .., target: gpu}
    command: [capsnet, serve, --device, cuda]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
