# Turns meson's testlog.json into "PASSED FAILED SKIPPED", a line for each test program. It counts the cases
# that CMocka or pytest reported, and any other program as one.
def total(pattern): [scan(pattern)[0] | tonumber] | add // 0;
def at_least_one_if(condition): if condition then [., 1] | max else . end;

.result as $result
| ((.stdout // "") + "\n" + (.stderr // "")) as $output
| ([$output | scan("(?:^|\n)(\\d+ [a-z]+(?:, \\d+ [a-z]+)*) in [0-9.]+s")[0]] | last // "") as $pytest
| [
    ($output | total("\\[  PASSED  \\] (\\d+) test")) + ($pytest | total("(\\d+) passed"))
        | at_least_one_if($result == "OK" and $pytest == "")
  ] + [
    ($output | total("(\\d+) FAILED TEST")) + ($pytest | total("(\\d+) (?:failed|error)"))
        | at_least_one_if($result | IN("OK", "SKIP", "EXPECTEDFAIL") | not)
  ] + [
    ($output | total("(\\d+) SKIPPED TEST")) + ($pytest | total("(\\d+) skipped"))
        | at_least_one_if($result == "SKIP")
  ]
| join(" ")
