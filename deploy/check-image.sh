#!/usr/bin/env bash
# Build the CPU image with buildah, run it, and post a digit to it. Needs root, buildah and curl.
# Without BASE_IMAGE it needs no registry, but debootstrap, to make a stand-in for the Python image.
# MIRROR is the Debian mirror for that. Any arguments go to `buildah bud`.
set -euo pipefail
cd "$(dirname "$0")/.."
export BUILDAH_ISOLATION=chroot
port=${PORT:-8765}
base=${BASE_IMAGE:-localhost/capsnet-base}

if [[ -z ${BASE_IMAGE:-} ]] && ! buildah inspect --type image "$base" >/dev/null 2>&1; then
    scratch=$(buildah from scratch)
    debootstrap --variant=minbase --include=python3,python3-dev,python3-venv,python-is-python3,ca-certificates \
        bookworm "$(buildah mount "$scratch")" ${MIRROR:+"$MIRROR"} >/dev/null
    buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$scratch"
    buildah commit --quiet --rm "$scratch" "$base"
fi

buildah bud --format docker --build-arg "BASE_IMAGE=$base" --volume /etc/ssl/certs:/etc/ssl/certs:ro \
    --tag localhost/capsnet "$@" .

container=$(buildah from --pull-never localhost/capsnet)
inside() {
    buildah run --env CAPSNET_HTTP_HOST=127.0.0.1 --env "CAPSNET_HTTP_PORT=$port" \
        --env CAPSNET_CHECKPOINTS=digits,mounted=/models/own \
        --volume "$PWD/tests/fixtures/format-1/checkpoint:/models/own:ro" "$container" -- "$@"
}
stop() {
    inside sh -c 'kill "$(cat /tmp/pid)"' || true
    wait
    buildah rm "$container" >/dev/null
}
trap stop EXIT
inside sh -c 'echo $$ >/tmp/pid && exec capsnet serve' &

post() {
    curl --silent --show-error --fail --retry 60 --retry-delay 1 --retry-connrefused \
        --form file=@tests/fixtures/digits/7/0.png "http://127.0.0.1:$port/v1/$1"
}
post classify | grep '"label":"7"'
post 'routing?model=mounted' | grep --count '"conv_layers":\[{'
inside python -m capsnet.app.healthcheck
inside python -c 'from capsnet.model.engines.kernel import WIDTHS; assert WIDTHS'
inside python -c 'import importlib.util, os; assert os.getuid() and not importlib.util.find_spec("torch")'

added=$(inside du --summarize --bytes /opt/capsnet | cut -f1)
echo "The image adds $((added / 1000000)) MB to its base."
((added <= 400000000))
