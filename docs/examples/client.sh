#!/bin/sh
# Submits its arguments as a command with busctl alone, waits for it, and exits with its status.
set -eu

call() {
    object=$1 interface=$2
    shift 2
    busctl --user -- call org.executord "/org/executord/$object" "org.executord.$interface" "$@"
}

reply=$(call executor/default Executor1 Submit 'asa{sv}' $# "$@" 1 WorkingDirectory s "$PWD") # t 12
id=${reply#t }

# busctl times out after 25 s, so wait 20 s at a time. The code is -1 until the task ends.
code=-1
while [ "$code" -lt 0 ]; do
    reply=$(call "task/$id" Task1 Wait t 20000000) # si "succeeded" 0
    code=${reply##* }
done
echo "task $id: ${reply#si }"
exit "$code"
