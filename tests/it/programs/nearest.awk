# One nearest neighbour through the file protocol of `type: command`, for CSV without quotes
# and for LIBSVM files whose classes are named by their numbers.
function parse(row,    fields, count, i, pair) {
    if (ARGV[1] ~ /svm$/) {
        count = split($0, fields, " ")
        for (i = 2; i <= count; i++) { split(fields[i], pair, ":"); cell[row, pair[1]] = pair[2] + 0 }
        if (pair[1] + 0 > width) width = pair[1] + 0
        return fields[1]
    }
    count = split($0, fields, ",")
    if (NR == FNR) width = count - 1
    for (i = 1; i <= width; i++) cell[row, i] = fields[i] + 0
    return fields[count]
}
BEGIN { out = ARGV[3]; ARGC = 3; print "predicted" > out }
FNR == 1 && FILENAME ~ /csv$/ { next }
NR == FNR { rows++; label[rows] = parse(rows); next }
{
    parse(-FNR)
    for (row = 1; row <= rows; row++) {
        sum = 0
        for (i = 1; i <= width; i++) sum += (cell[row, i] - cell[-FNR, i]) ^ 2
        if (row == 1 || sum < least) { least = sum; best = row }
    }
    print label[best] > out
}
