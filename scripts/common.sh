# shellcheck shell=bash
# Sourced by the other scripts: names the checkout, the cache and the Python tools' environment.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export TIDEGATE_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/tidegate

# Named after its contents, so that checkouts with different pins can share the cache.
# shellcheck disable=SC2034
venv=$TIDEGATE_CACHE/venv-$(sha256sum <"$root/requirements-dev.txt" | cut -c1-12)
# shellcheck disable=SC2034
kafka_jars=$TIDEGATE_CACHE/kafka-$(sha256sum <"$root/scripts/kafka/pom.xml" | cut -c1-12)
apicurio_version=2.3.1.Final
# shellcheck disable=SC2034
apicurio=$TIDEGATE_CACHE/apicurio-$apicurio_version
# shellcheck disable=SC2034
kafka_4_jars=$TIDEGATE_CACHE/kafka-$(sha256sum <"$root/scripts/kafka/pom-4.xml" | cut -c1-12)
# shellcheck disable=SC2034
flink_jars=$TIDEGATE_CACHE/flink-$(sha256sum <"$root/scripts/flink/pom.xml" | cut -c1-12)

# run_python_with NAME REQUIREMENTS ARGUMENT...: becomes the Python of an environment that has only these.
run_python_with() {
  local home=$TIDEGATE_CACHE/$1 requirements
  read -ra requirements <<<"$2"
  shift 2
  mkdir -p "$TIDEGATE_CACHE"
  (
    flock 9
    [[ -f $home/complete && -x $home/bin/python ]] && exit
    echo "installing ${requirements[*]} in $home"
    python3 -m venv --clear "$home"
    "$home/bin/pip" install --quiet --disable-pip-version-check --no-compile "${requirements[@]}"
    touch "$home/complete"
  ) 9>"$home.lock" >&2
  exec "$home/bin/python" "$@"
}

# copy_jars POM FOLDER: makes the folder, whole or not at all, with the jars that the POM depends on.
copy_jars() {
  rm -rf "$2.part"
  mvn --batch-mode --quiet --file "$1" -DoutputDirectory="$2.part" \
    org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies
  mv "$2.part" "$2"
}

# unpack_packages FOLDER PACKAGE...: puts the files of Debian's packages there, which needs no root and starts nothing.
unpack_packages() (
  local target=$1 downloads package
  shift
  downloads=$(mktemp --directory)
  trap 'rm -rf "$downloads"' EXIT
  cd "$downloads" || exit
  # The machine's package lists may be absent or old, and only root may renew them.
  mkdir -p lists/partial
  local own_lists=(-qq -o "Dir::State::Lists=$downloads/lists" -o "Dir::Cache=$downloads")
  apt-get -qq download "$@" 2>/dev/null ||
    { apt-get "${own_lists[@]}" update && apt-get "${own_lists[@]}" download "$@"; } || exit
  for package in *.deb; do dpkg-deb --extract "$package" "$target"; done
)
