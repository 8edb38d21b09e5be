#!/usr/bin/env bash
# A registrar screens offers under a budget, and records where the committee decided otherwise.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir "${1:?name a new folder to work in}"
cd "$1"
python "$here/../../generate.py" . paintings
python "$here/export.py"

# Fit a spec to the export, and add the budget and the recusal.
erisml-aes init . --template museum --works objects.xlsx
cp "$here/acquisitions.aesml" .
erisml-aes lint --strict acquisitions.aesml
erisml-aes test acquisitions.aesml

# The committee reads results/report.html.
erisml-aes compile acquisitions.aesml
erisml-aes run build/acquisitions-batch offers.csv

# It overrules one verdict, and settles a referral.
erisml-aes audit record decisions.sqlite p108 --verdict accept --by "The committee" --because "The artist is now known."
erisml-aes audit record decisions.sqlite p113 --verdict reject --by "The committee" --because "It is outside our remit."
erisml-aes audit report decisions.sqlite --spec acquisitions.aesml -o audit.html
