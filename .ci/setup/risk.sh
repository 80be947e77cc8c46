# shellcheck shell=bash
# The browser in which the audit page is tested. Debian keeps only its latest build.
apt_install chromium
