# Readers of SARIF and JUnit XML. The SARIF 2.1.0 schema comes in a package of Microsoft's.
python3 -m venv "$TOOLS/lints"
"$TOOLS/lints/bin/pip" install --quiet jsonschema==4.26.0 rfc3986-validator==0.1.1 junitparser==5.0.3
npm pack --silent --pack-destination "$TOOLS/lints" @microsoft/jest-sarif@1.0.0-beta.0
tar -xzf "$TOOLS/lints/microsoft-jest-sarif-1.0.0-beta.0.tgz" -C "$TOOLS/lints"
export OPGATE_LINTS_PYTHON="$TOOLS/lints/bin/python"
export OPGATE_SARIF_SCHEMA="$TOOLS/lints/package/lib/schemas/sarif-2.1.0-rtm.5.json"
