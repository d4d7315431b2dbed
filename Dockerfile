# docker build -t capsnet .                     serves on a CPU, without torch
# docker build -t capsnet-gpu --target gpu .    serves and trains on an NVIDIA GPU
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS builder
RUN python -m venv /opt/pip && python -m venv --without-pip /opt/capsnet
ENV PIP_NO_CACHE_DIR=1 PIP_PYTHON=/opt/capsnet/bin/python
WORKDIR /source

# The dependencies are installed for an empty copy of the package, so that an edit of the source keeps their layer.
FROM builder AS empty-package
COPY pyproject.toml constraints.txt ./
RUN mkdir app model weights && touch README.md

# What is removed here is never loaded: face detectors, the C library, model converters and test suites.
FROM empty-package AS cpu-dependencies
ARG EXTRAS=""
RUN /opt/pip/bin/pip install --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}" \
    && /opt/pip/bin/pip uninstall --yes capsnet \
    && cd /opt/capsnet/lib/python*/site-packages \
    && rm -rf cv2/data/*.xml onnxruntime/capi/libonnxruntime.so.* onnxruntime/quantization onnxruntime/tools \
        onnxruntime/transformers \
    && find numpy -type d -name tests -prune -exec rm -rf {} +

# torch's Linux wheels bring the CUDA libraries. The container runtime brings the driver.
FROM empty-package AS gpu-dependencies
ARG EXTRAS=""
RUN /opt/pip/bin/pip install --constraint constraints.txt ".[train,pretrained${EXTRAS:+,$EXTRAS}]" \
    && /opt/pip/bin/pip uninstall --yes capsnet

# The install would go on without the routing kernel, so the last command makes sure of it.
FROM builder AS package
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev
COPY . .
RUN /opt/pip/bin/pip install --no-deps --root /package . \
    && ls /package/opt/capsnet/lib/python*/site-packages/capsnet/model/engines/kernel/_routing.*.so

FROM ${BASE_IMAGE} AS runtime
RUN useradd --uid 10001 --home-dir /tmp --no-create-home --shell /usr/sbin/nologin capsnet
ENV PATH=/opt/capsnet/bin:$PATH HOME=/tmp CAPSNET_HTTP_HOST=0.0.0.0 ORT_DISABLE_TELEMETRY=1
WORKDIR /tmp
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s CMD ["python", "-m", "capsnet.app.healthcheck"]
CMD ["capsnet", "serve"]

# torch.compile builds C for the GPU, and C++ for the steps that stay on the CPU.
FROM runtime AS gpu
RUN apt-get update && apt-get install -y --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*
COPY --from=gpu-dependencies /opt/capsnet /opt/capsnet
COPY --from=package /package/opt/capsnet /opt/capsnet
# GKE mounts the driver in this folder, and does not tell the loader.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 10001

FROM runtime AS cpu
COPY --from=cpu-dependencies /opt/capsnet /opt/capsnet
COPY --from=package /package/opt/capsnet /opt/capsnet
USER 10001
