#!/bin/sh
# Times the filters of ffmpeg_filters.sh in whole `ffmpeg` commands, on one 1080p CUDA frame that is looped.
# A time is what each further output frame adds to a command, less what it adds with no filter.
# Usage: ffmpeg_commands.sh FFMPEG [STOCK_FFMPEG]
set -u
ours=$1
theirs=${2:-$1}
few=500
many=10500

# Prints the seconds that a program takes to make so many frames with a filter. The overlay is a second stream.
seconds() {
    program=$1 frames=$2 filter=$3
    graph="[0]hwupload,loop=-1:1[video];[video]$filter"
    case $filter in overlay*) graph="[1]hwupload,loop=-1:1[over];[0]hwupload,loop=-1:1[video];[video][over]$filter" ;; esac
    "$program" -nostdin -benchmark -init_hw_device cuda \
        -f rawvideo -pix_fmt yuv420p -s 1920x1080 -t 0.04 -i /dev/urandom -f rawvideo -pix_fmt yuva420p -s 1920x1080 -t 0.04 -i /dev/urandom \
        -filter_complex "$graph" -frames:v "$frames" -f null - 2>&1 | sed -n 's/.*rtime=\([0-9.]*\)s.*/\1/p'
}

microseconds() {
    # This run compiles any kernel.
    seconds "$1" 1 "$2" >/dev/null
    echo "$(seconds "$1" $few "$2") $(seconds "$1" $many "$2")" | awk "{ print (\$2 - \$1) * 1e6 / ($many - $few) }"
}

our_base=$(microseconds "$ours" null)
their_base=$(microseconds "$theirs" null)
printf 'filter\tcuframe_us\tcuda_us\nnone\t%s\t%s\n' "$our_base" "$their_base"
for job in bwdif=send_field overlay=eof_action=pass:repeatlast=0; do
    cuframe=$(microseconds "$ours" "${job%%=*}_cuframe=${job#*=}")
    cuda=$(microseconds "$theirs" "${job%%=*}_cuda=${job#*=}")
    echo "$job $cuframe $our_base $cuda $their_base" | awk '{ printf "%s\t%.1f\t%.1f\n", $1, $2 - $3, $4 - $5 }'
done
