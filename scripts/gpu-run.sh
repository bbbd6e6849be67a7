#!/usr/bin/env bash
# Usage: run COMMAND [ARGUMENT]...
#
#   tests [FLAG]...        the Go tests; flags such as -test.short go to each test binary
#   sanitize [FLAG]...     the short tests of cuda and gpu under compute-sanitizer
#   integration [FLAG]...  the client tests, which need pyarrow, numpy, pandas and pytest; flags go to pytest
#   bench [FLAG]...        warpflight-bench operators
#   python [ARGUMENT]...   Python in the bundle, with the package from its wheel and the programs on PATH
#   readme                 warpflight doctor and the README's program, in an empty folder
#
# The environment may set:
#
#   PACKAGES, TESTS  regular expressions that choose packages and top-level Go tests
#   TOOLS            compute-sanitizer's tools (memcheck racecheck)
#   JOBS             how many processes run at once (one for each core; 3 for sanitize, which is quickest after tests)
#   TIMEOUT          the seconds that each may take (300)
#   LOGS             the folder that gets the whole output (logs, in the bundle)
#   WARPFLIGHT_TEST_DEVICE (cuda), WARPFLIGHT_TPCH_SCALE (1)
set -uo pipefail

bundle=$(dirname "$(realpath "$0")")
logs=$(realpath -m "${LOGS:-$bundle/logs}")
export WARPFLIGHT_TEST_DEVICE=${WARPFLIGHT_TEST_DEVICE:-cuda}
export PYTHONPATH=$bundle/site-packages PATH=$bundle/bin:$PATH:$bundle/site-packages/bin
jobs=${JOBS:-$(nproc)}
timeout=${TIMEOUT:-300}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Prints "package pattern" for each process to start. Compiling kernels takes most of the time, so a package's tests
# are dealt out among several processes, but not among so many that starting CUDA takes longer.
shards() {
  local binary package
  for binary in $(cd "$bundle" && find "$@" -name go.test | sort); do
    package=$(dirname "${binary#./}")
    [[ $package =~ ${PACKAGES:-.} ]] || continue
    (cd "$bundle/$package" && ./go.test -test.list "${TESTS:-.}") | grep -E '^(Test|Example|Fuzz)' |
      awk -v package="$package" -v most="$jobs" '
        { names[NR] = $0 }
        END {
          count = int((NR + 2) / 3) < most ? int((NR + 2) / 3) : most
          for (i = 1; i <= NR; i++) pattern[i % count] = pattern[i % count] "|" names[i]
          for (i = 0; i < count; i++) print package, "^(" substr(pattern[i], 2) ")$"
        }'
  done
}

# Usage: run_shards NAME SHARDS COMMAND... Runs COMMAND, which includes ./go.test, once for each shard.
run_shards() {
  local name=$1 list=$2 started=$SECONDS count=0 package pattern output
  shift 2
  if [[ -z $list ]]; then
    echo "$name: no test matches" >>"$scratch/summary"
    return 1
  fi
  while read -r package pattern; do
    (($(jobs -rp | wc -l) < jobs)) || wait -n
    output=$scratch/$name.$((++count))
    (
      cd "$bundle/$package" || exit
      echo "### $name $package $pattern"
      timeout --kill-after 5 $((timeout + 10)) "$@" -test.v -test.timeout "${timeout}s" -test.run "$pattern" ||
        { echo "### exit status $?" && touch "$output.failed"; }
    ) >"$output.log" 2>&1 </dev/null &
  done <<<"$list"
  wait

  local log=$logs/$name.log failed=0
  cat "$scratch/$name".*.log >"$log"
  for output in "$scratch/$name".*.failed; do
    [[ -e $output ]] || continue
    ((++failed > 6)) || grep -vE '^ *(=== [A-Z]|--- (PASS|SKIP))' "${output%.failed}.log" | head -n 16 | cut -c 1-200
  done
  {
    echo "$name: $(grep -c '^--- PASS' "$log") passed, $(grep -c '^--- FAIL' "$log") failed," \
      "$(grep -c '^--- SKIP' "$log") skipped; $failed of $count processes failed; $((SECONDS - started)) s"
    grep -E '^(--- FAIL|panic: |=+ (ERROR|RACECHECK) SUMMARY: [1-9])' "$log" | head -n 20 | cut -c 1-120
  } >>"$scratch/summary"
  ((failed == 0))
}

command=${1:-}
shift
mkdir -p "$logs"
status=0
case $command in
tests)
  run_shards tests "$(shards .)" ./go.test "$@" || status=1
  ;;
sanitize)
  export WARPFLIGHT_NO_RECYCLING=1
  # Processes take turns on the GPU, and under the sanitizer many of them are slower together than few.
  jobs=${JOBS:-3}
  for tool in ${TOOLS:-memcheck racecheck}; do
    # Tests run out of memory on purpose, and some never start CUDA.
    run_shards "$tool" "$(shards cuda gpu)" compute-sanitizer --tool "$tool" --error-exitcode 9 --print-limit 10 \
      --target-processes application-only --report-api-errors no --require-cuda-init no ./go.test -test.short "$@" || status=1
  done
  ;;
integration)
  cd "$bundle" || exit
  WARPFLIGHT_TPCH_SCALE=${WARPFLIGHT_TPCH_SCALE:-1} \
    python3 -m pytest integration --timeout "$timeout" --tb=short "$@" 2>&1 | tee "$logs/integration.log" || status=1
  ;;
bench)
  "$bundle/bin/warpflight-bench" operators --device "$WARPFLIGHT_TEST_DEVICE" "$@" 2>&1 | tee -a "$logs/bench.log" ||
    status=1
  ;;
python)
  cd "$bundle" && python3 "$@" 2>&1 | tee -a "$logs/python.log" || status=1
  ;;
readme)
  cd "$scratch" && warpflight doctor --device "$WARPFLIGHT_TEST_DEVICE" &&
    sed -n '/^```python$/,/^```$/{/^```/!p}' "$bundle/README.md" | python3 - || status=1
  ;;
*)
  sed -n '2,/^set /s/^# \?//p' "$0" >&2
  status=2
  ;;
esac
[[ ! -e $scratch/summary ]] || cat "$scratch/summary"
exit $status
