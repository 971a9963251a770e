# Compares one test's findings (the second file) with the expected differences (the first).
# It prints each finding that is not listed, and each listed one that was not found.

FILENAME == ARGV[1] {
    if (/^[^# ]/ && (index("," $1 ",", "," mode ",") || $1 == "all") && $2 == test) {
        sub(/^[^ ]+ +[^ ]+ +/, "")
        found[++count] = sub(/^SOMETIMES /, "")
        expected[count] = $0
    }
    next
}

{
    listed = 0
    for (i = 1; i <= count; i++)
        if ($0 ~ "^(FAIL: )?(" expected[i] ")$") listed = found[i] = 1
    if (!listed) print "not listed: " $0
}

END {
    for (i = 1; i <= count; i++)
        if (!found[i]) print "listed, but did not happen: " expected[i]
}
