# Debian's PostgreSQL, on loopback, in a temporary folder. The role `open` needs no password, and
# `guarded` needs one and TLS. Commits are lazy unless a client asks otherwise, as opgate must.
apt_install postgresql openssl
export OPGATE_POSTGRES_FOLDER="$TOOLS/postgres"
start_postgres() {
    local folder=$OPGATE_POSTGRES_FOLDER bin port as_owner=
    bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
    port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    mkdir -m 700 "$folder"
    local certify=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
    for name in authority stranger; do
        "${certify[@]}" -subj "/CN=$name" -keyout "$folder/$name.key" -out "$folder/$name.crt" 2> /dev/null
    done
    for name in localhost certified; do
        "${certify[@]}" -subj "/CN=$name" -keyout "$folder/$name.key" -out "$folder/$name.crt" \
            -CA "$folder/authority.crt" -CAkey "$folder/authority.key" \
            -addext "subjectAltName=DNS:$name" -addext basicConstraints=CA:FALSE 2> /dev/null
    done
    cat > "$folder/hba.conf" <<EOF
local all postgres trust
host opgate open 127.0.0.1/32 trust
hostssl opgate guarded 127.0.0.1/32 scram-sha-256
hostssl opgate certified 127.0.0.1/32 cert
EOF
    # PostgreSQL refuses to run as root.
    if [ "$(id -u)" = 0 ]; then
        chown -R postgres "$folder"
        as_owner="runuser -u postgres --"
    fi
    cat > "$folder/ctl" <<EOF
#!/bin/sh
cd / && exec $as_owner "$bin/pg_ctl" --silent -D "$folder/data" -l "$folder/log" "\$@"
EOF
    chmod +x "$folder/ctl"
    "$folder/ctl" init -o "--no-sync --username postgres --encoding UTF8 --no-locale --auth reject"
    cat >> "$folder/data/postgresql.conf" <<EOF
listen_addresses = '127.0.0.1'
port = $port
unix_socket_directories = '$folder'
hba_file = '$folder/hba.conf'
max_connections = 200
fsync = off
synchronous_commit = off
ssl = on
ssl_ca_file = '$folder/authority.crt'
ssl_cert_file = '$folder/localhost.crt'
ssl_key_file = '$folder/localhost.key'
EOF
    "$folder/ctl" start
    CLEANUP+=("'$folder/ctl' stop -m immediate")
    psql -Xq -v ON_ERROR_STOP=1 -h "$folder" -p "$port" -U postgres <<EOF
CREATE ROLE open LOGIN;
CREATE ROLE guarded LOGIN PASSWORD 'p@ss/hunter2' IN ROLE open;
CREATE ROLE certified LOGIN IN ROLE open;
CREATE DATABASE opgate OWNER open;
EOF
    export OPGATE_POSTGRES="postgres://open@127.0.0.1:$port/opgate"
}
start_postgres
