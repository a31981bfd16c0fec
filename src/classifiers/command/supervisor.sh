# Runs "$@", writes its exit status to the socket on standard input, and cleans up when that socket closes.
# $0 is the job's temporary directory. On Linux this shell is a child subreaper, so it inherits orphaned descendants.
trap '' HUP INT QUIT TERM USR1 USR2 PIPE TSTP TTIN TTOU
exec 3<&0 </dev/null
(
    read -r _ <&3
    read -r watchdog _ </proc/self/stat
    attempt=0
    # Killing a child makes its children ours, so each pass removes one level of the tree.
    while [ $attempt -lt 500 ]; do
        children=
        read -r children </proc/$$/task/$$/children
        [ "${children:-$watchdog}" = "$watchdog" ] && break
        for child in $children; do
            [ "$child" = "$watchdog" ] || kill -s KILL "$child"
        done
        sleep 0.01
        attempt=$((attempt + 1))
    done
    rm -rf -- "$0"
    kill -s KILL 0
) 2>/dev/null &
# Unlike an ignored signal, a handler is not inherited by the program.
trap : HUP INT QUIT TERM USR1 USR2 PIPE TSTP TTIN TTOU
"$@" 3<&-
echo $? >&3
until wait; do :; done
