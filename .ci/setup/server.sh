# The official A2A client, schemathesis, ruff for the manual's Python, and openssl for certificates.
apt_install openssl
python3 -m venv "$TOOLS/server"
"$TOOLS/server/bin/pip" install --quiet --no-compile a2a-sdk==1.4.1 schemathesis==4.32.5 ruff==0.17.8
export OPGATE_SERVER_TOOLS="$TOOLS/server"
