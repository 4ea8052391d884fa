#!/bin/bash
failed=0

expect() {
  local got
  got=$(bash minutes.sh "$1" 2>/dev/null)
  if [[ $got == "$2" ]]; then
    echo "ok    $1 is $2"
  else
    echo "FAIL  $1 should be $2, got '$got'"
    failed=1
  fi
}

expect 12:30 750
expect 08:09 489
exit "$failed"
