# Called as: instance info cutoff_time cutoff_length seed -name value ...
# The run length is the number of conflicts.
instance=$1 cutoff=$3 seed=$5
shift 5
flags=
while [ $# -gt 0 ]; do
  case $2 in
    on) flags="$flags $1" ;;
    off) flags="$flags -no$1" ;;
    *) flags="$flags $1=$2" ;;
  esac
  shift 2
done

minisat -cpu-lim="$cutoff" -rnd-seed="$seed" $flags "$instance" | awk -v seed="$seed" '
  BEGIN { status = "CRASHED" }
  /^conflicts/ { conflicts = $3 }
  /^CPU time/ { seconds = $4 }
  /^SATISFIABLE/ { status = "SAT" }
  /^UNSATISFIABLE/ { status = "UNSAT" }
  /^INDETERMINATE/ { status = "TIMEOUT" }
  END { printf "Result for ParamILS: %s, %f, %d, 0, %s\n", status, seconds, conflicts, seed }'
