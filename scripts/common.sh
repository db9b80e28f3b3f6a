# shellcheck shell=bash
# Sourced by the other scripts: names the checkout, the cache and the Python tools' environment.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export TIDEGATE_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/tidegate

# Named after its contents, so that checkouts with different pins can share the cache.
# shellcheck disable=SC2034
venv=$TIDEGATE_CACHE/venv-$(sha256sum <"$root/requirements-dev.txt" | cut -c1-12)
# shellcheck disable=SC2034
kafka_jars=$TIDEGATE_CACHE/kafka-$(sha256sum <"$root/scripts/kafka/pom.xml" | cut -c1-12)
# shellcheck disable=SC2034
kafka_4_jars=$TIDEGATE_CACHE/kafka-$(sha256sum <"$root/scripts/kafka/pom-4.xml" | cut -c1-12)

# run_python_with NAME REQUIREMENT ARGUMENT...: becomes the Python of an environment that has only this requirement.
run_python_with() {
  local home=$TIDEGATE_CACHE/$1 requirement=$2
  shift 2
  mkdir -p "$TIDEGATE_CACHE"
  (
    flock 9
    [[ -f $home/complete && -x $home/bin/python ]] && exit
    echo "installing $requirement in $home"
    python3 -m venv --clear "$home"
    "$home/bin/pip" install --quiet --disable-pip-version-check --no-compile "$requirement"
    touch "$home/complete"
  ) 9>"$home.lock" >&2
  exec "$home/bin/python" "$@"
}
