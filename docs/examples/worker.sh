#!/bin/sh
# A warm worker that answers the name of a file with its checksum.
#
#     executorctl create sums WorkerCommand="$PWD/worker.sh"
#     executorctl call -e sums /etc/passwd

export LC_ALL=C # so that ${#reply} counts bytes

while read -r length <&3; do
    file=$(head -c "$length" <&3)
    reply=$(sha256sum -- "$file" 2>&1)
    status=$?
    printf '%d %d\n%s' "$status" "${#reply}" "$reply" >&3
done
