# shellcheck shell=bash
# Sourced by scripts/services: PostgreSQL, MariaDB, and Debezium in a Kafka Connect worker.
# Both databases have the user `tidegate`, with the password `tidegate-test`.
# shellcheck disable=SC2154
ports+=([postgres]=15432 [mariadb]=13306 [debezium]=18083)
debezium_jars=$TIDEGATE_CACHE/debezium-$(sha256sum <"$root/scripts/cdc/pom.xml" | cut -c1-12)

# unpack_database NAME PACKAGE...: the packages are not installed, since that would start a system-wide server.
unpack_database() {
  local target=$TIDEGATE_CACHE/$1
  shift
  [[ -d $target ]] && return
  # This brings the libraries that they link to.
  "$root/scripts/setup" --dev
  echo "services: unpacking $* in $target" >&2
  rm -rf "$target.part"
  unpack_packages "$target.part" "$@" >&2
  mv "$target.part" "$target"
}

launch_postgres() {
  unpack_database postgres-15 postgresql-15
  local home=$services/postgres/home programs=$TIDEGATE_CACHE/postgres-15 as_owner=()
  # PostgreSQL refuses to run as root, and no other user can reach root's cache.
  if ((EUID == 0)); then
    if [[ ! -d $home ]]; then
      ln --symbolic --force --no-dereference "$(mktemp --directory /tmp/tidegate-postgres.XXXXXX)" "$home"
      cp --recursive "$programs/usr" "$home/"
      chown --recursive nobody: "$home/"
    fi
    home=$(readlink "$home")
    programs=$home
    as_owner=(setpriv --reuid nobody --regid nogroup --clear-groups env --chdir "$home")
  fi
  local bin=$programs/usr/lib/postgresql/15/bin log=$services/postgres/log
  if [[ ! -d $home/data ]]; then
    mkdir -p "$home"
    rm -rf "$home/data.part"
    install --mode 644 /dev/stdin "$home/password" <<<tidegate-test
    "${as_owner[@]}" "$bin/initdb" --pgdata "$home/data.part" --username tidegate --pwfile "$home/password" \
      --auth scram-sha-256 --encoding UTF8 --no-locale --no-sync >"$log" 2>&1 ||
      fail "could not make PostgreSQL's folder: see $log"
    mv "$home/data.part" "$home/data"
  fi
  launch postgres "${as_owner[@]}" "$bin/postgres" -D "$home/data" -c listen_addresses=127.0.0.1 \
    -c port="${ports[postgres]}" -c unix_socket_directories= -c wal_level=logical -c fsync=off -c jit=off \
    -c timezone=UTC -c deadlock_timeout=20ms
}

remove_postgres_home() {
  if [[ -L $services/postgres/home ]]; then rm -rf "$(readlink "$services/postgres/home")"; fi
}

launch_mariadb() {
  unpack_database mariadb-10.11 mariadb-server-core mariadb-client-core
  local home=$services/mariadb base=$TIDEGATE_CACHE/mariadb-10.11/usr
  local common=(--no-defaults --basedir="$base" --skip-name-resolve --innodb-log-file-size=16M)
  if [[ ! -d $home/data ]]; then
    rm -rf "$home/data.part"
    "$base/bin/mariadb-install-db" "${common[@]}" --datadir="$home/data.part" --skip-test-db >"$home/log" 2>&1 ||
      fail "could not make MariaDB's folder: see $home/log"
    mv "$home/data.part" "$home/data"
  fi
  # The user may not touch files, since the server may be root's.
  cat >"$home/start.sql" <<'SQL'
CREATE USER IF NOT EXISTS tidegate@'127.0.0.1' IDENTIFIED BY 'tidegate-test';
GRANT SELECT, RELOAD, SHOW DATABASES, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO tidegate@'127.0.0.1';
GRANT ALL ON `shop%`.* TO tidegate@'127.0.0.1';
SQL
  # The socket's path is relative to the data, since a whole one may be too long for it.
  launch mariadb "$base/sbin/mariadbd" "${common[@]}" --datadir="$home/data" --user="$(id --user --name)" \
    --bind-address=127.0.0.1 --port="${ports[mariadb]}" --socket=socket --init-file="$home/start.sql" \
    --server-id=1 --log-bin=binlog --binlog-format=ROW --character-set-server=utf8mb4 \
    --default-time-zone=+00:00 --innodb-flush-log-at-trx-commit=0
}

launch_debezium() {
  is_listening kafka || fail "Debezium needs the broker: run scripts/services start kafka"
  if [[ ! -d $debezium_jars ]]; then
    "$root/scripts/setup" --dev
    echo "services: installing Debezium in $debezium_jars" >&2
    copy_jars "$root/scripts/cdc/pom.xml" "$debezium_jars" >&2
  fi
  local home=$services/debezium
  cat "$root/scripts/cdc/connect.properties" - >"$home/connect.properties" <<PROPERTIES
bootstrap.servers=127.0.0.1:${ports[kafka]}
listeners=http://127.0.0.1:${ports[debezium]}
offset.storage.file.filename=$home/offsets
PROPERTIES
  launch debezium java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Djava.net.preferIPv4Stack=true \
    -Duser.timezone=UTC -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -Dorg.slf4j.simpleLogger.showDateTime=true \
    -Dorg.slf4j.simpleLogger.log.org.apache.kafka.connect.runtime.Connect=info -cp "$debezium_jars/*" \
    org.apache.kafka.connect.cli.ConnectStandalone "$home/connect.properties"
}

is_cdc_ready() {
  local -A signs=(
    [postgres]='ready to accept connections' [mariadb]='ready for connections' [debezium]='Kafka Connect started'
  )
  grep --quiet "${signs[$1]}" "$services/$1/log"
}
