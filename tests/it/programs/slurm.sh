#!/bin/sh
# A fake of Slurm's commands, selected by the name of the link that runs it. Its state is beside that link.
# The jobs are on the cluster `east`, and run during the first successful poll of the merge job.
cd "${0%/*}" || exit 1
fail() { echo "$1" >&2; exit 1; }

# As under `--export=NONE` and `--chdir`.
run_jobs() {
  mkdir elsewhere
  for index in 0 1; do (cd elsewhere && env -i SLURM_ARRAY_TASK_ID=$index /bin/sh ../array.sh); done
  [ -e cancel-merge ] || (cd elsewhere && env -i /bin/sh ../merge.sh)
}

case ${0##*/} in
sbatch)
  case $* in *afterany*) job=merge id=12 ;; *) job=array id=11 ;; esac
  printf '%s\n' "$@" > $job.arguments
  env > $job.environment
  cat > $job.sh
  [ ! -e $job.error ] || fail "$(cat $job.error)"
  printf '%s\n' "$id;east" "Remember to cite the cluster."
  ;;
squeue)
  echo >> polls
  if [ -e always-fail ]; then
    run_jobs > /dev/null 2>&1
    fail "slurm_load_jobs error: Unable to contact slurm controller (connect failure)"
  fi
  [ "$(wc -l < polls)" -gt "${FAILED_POLL_COUNT:-0}" ] || fail "slurm_load_jobs error: Socket timed out on send/recv operation"
  case $* in *--clusters=east*) echo "CLUSTER: east" ;; *) fail "slurm_load_jobs error: Invalid job id specified" ;; esac
  # Any filter hides the jobs.
  if env | grep -q '^SQUEUE_' || [ -e elsewhere ]; then exit 0; fi
  case $* in
  *11) printf '%s\n' RUNNING PENDING ;;
  *12) echo PENDING && { run_jobs > /dev/null 2>&1 || true; } ;;
  esac
  ;;
scancel) env | grep -q '^SCANCEL_' || echo "$*" > cancelled ;;
scontrol) cat "$2.record" ;;
esac
