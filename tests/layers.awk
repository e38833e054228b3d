# Checks the layers that docs/internals.md describes. Usage: awk -f tests/layers.awk C-FILES-UNDER-lib...
BEGIN {
    count = split("base geom store formats nn models eval stages", layers)
    for (i = 1; i <= count; i++)
        rank[layers[i]] = i
}

function refuse(why) {
    print FILENAME ":" FNR ": " why
    failed = 1
}

FNR == 1 {
    split(FILENAME, own, "/")
    if (!(own[2] in rank))
        refuse("lib/" own[2] " is not a layer")
}

/^#include *(<hdf5|"store\/h5_private)/ && own[2] != "store" { refuse("only store/ may use HDF5") }

/^#include *"/ {
    split($0, quoted, "\"")
    split(quoted[2], used, "/")
    if (used[1] == "..")
        refuse("include it by its path from lib/")
    else if (used[1] in rank && rank[used[1]] > rank[own[2]])
        refuse(own[2] "/ may not use " used[1] "/")
    else if (used[1] == "stages" && used[2] != own[3])
        refuse("the stage " own[3] " may not use the stage " used[2])
}

END { exit failed }
