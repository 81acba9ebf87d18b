#!/bin/bash
# Usage: janitor.sh FOLDER SIGNAL [PROGRAM...]
# When standard input closes, ends the named programs that work in FOLDER, and removes it.
folder=$1
signal=$2
shift 2
read -r _

found=$#
while [ "$found" -gt 0 ]; do
    found=0
    for process in /proc/[0-9]*; do
        [ "$process/cwd" -ef "$folder" ] || continue
        read -r name <"$process/comm" || continue
        for program in "$@"; do
            [ "$name" = "$program" ] && kill -s "$signal" "${process#/proc/}" && found=1
        done
    done
    [ "$found" -eq 0 ] || sleep 0.01
done

chmod -R u+rwx "$folder"
rm -rf "$folder"
