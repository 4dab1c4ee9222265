#!/bin/bash
# What judges the other tests fails a test that checks nothing.
source "$(dirname "$0")/script.sh"
support=$source_dir/tests/support

# judge STATUS TOTALS NAME BODY: what the runner makes of a test with that name and body.
judge() {
    printf '#!/bin/bash\n%s\n' "$4" >"$work/$3"
    chmod +x "$work/$3"
    expect "$1" "$2" "$support/runner" "$build" "$work/good.sh" "$work/$3"
}

judge 0 "2 passed, 0 failed, 0 skipped" good.sh true
judge 0 "4 passed, 0 failed, 0 skipped" program "echo '100%: Checks: 3, Failures: 0, Errors: 0'"
judge 0 "1 passed, 0 failed, 1 skipped" program "exit 77"
judge 1 "1 passed, 1 failed" script.sh false
judge 1 "1 passed, 1 failed" program true
judge 1 "1 passed, 1 failed" script.sh "echo '100%: Checks: 0, Failures: 0, Errors: 0'"
judge 1 "2 passed, 2 failed" program "echo '33%: Checks: 3, Failures: 1, Errors: 1'"

expect 1 "Checks: 0," env CK_RUN_CASE=absent "$build/tests/blas_rule"
expect 2 "no test matches 'absent'" "$support/list" "$build" blas_rule absent
expect 1 "which failure it expects" bash -c 'source "$0" "$1"; expect 1 "" false' \
    "$support/script.sh" "$build"
