#!/usr/bin/env bash
# An engineer serves recommendations from their own embeddings, and tries a change on last week's log.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir "${1:?name a new folder to work in}"
cd "$1"
python "$here/../../generate.py" . tracks
python "$here/embed.py"
commit() { git -c user.name=Example -c user.email=example@example.org commit --quiet -m "$1" radio.aesml*; }

erisml-aes init . --template radio --works tracks.parquet
erisml-aes compile radio.aesml --target streaming
git init --quiet --initial-branch main
git add radio.aesml radio.aesml.lock
commit "Adopt a policy"

# Last week's new tracks went through the stream, and into its log.
erisml-aes run build/radio-streaming last-week.parquet > last-week.jsonl

# Serve on a free port, which the server prints, and ask for three tracks.
erisml-aes run build/radio-streaming --port 0 2> server.log &
server=$!
trap 'kill $server && wait $server' EXIT
until address=$(grep -so 'http://[0-9.]*:[0-9]*' server.log); do kill -0 $server; sleep 0.2; done
curl --silent --show-error --fail --noproxy '*' "$address/recommend" --header 'Content-Type: application/json' \
  --data '{"k": 3, "listener": "night-shift", "weights": {"coherence": 1}}' | tee picks.json
echo

# Propose a higher threshold on a branch, and see what it would have changed.
git switch --quiet --create stricter
git show main:radio.aesml | sed 's/threshold: 0;/threshold: 1;/' > radio.aesml
commit "Raise the threshold"
erisml-aes diff main:radio.aesml stricter:radio.aesml --on decisions.sqlite --format markdown | tee review.md
