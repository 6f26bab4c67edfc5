#!/bin/sh
# Times bwdif_cuframe and overlay_cuframe beside the filters that they stand in for, on 1080p CUDA frames.
# Usage: ffmpeg_filters.sh BENCH [STOCK_BENCH]
# BENCH is ffmpeg_bench.c, linked with an FFmpeg that has cuframe's filters. STOCK_BENCH is the same with one
# that has bwdif_cuda and overlay_cuda, if the first lacks them.
set -u
ours=$1
theirs=${2:-$1}

# Prints the median time for each output frame, or nothing if the filter refuses the job.
median() {
    "$@" | cut -d' ' -f1
}

# Takes the video's format, the filter, its options, and any overlay's format and size.
compare() {
    format=$1 filter=$2 options=$3
    shift 3
    cuframe=$(median "$ours" "$format" 1920 1080 "${filter}_cuframe=$options" 400 "$@")
    cuda=$(median "$theirs" "$format" 1920 1080 "${filter}_cuda=$options" 400 "$@" 2>/dev/null)
    printf '%s\t%s\t%s\t%s\t%s\n' "$filter=$options" "$format" "${*:--}" "${cuframe:--}" "${cuda:--}"
}

printf 'filter\tvideo\toverlay\tcuframe_us\tcuda_us\n'
compare nv12 bwdif send_field
compare p010le bwdif send_field
compare yuv420p overlay eof_action=pass:repeatlast=0 yuva420p 1920 1080
compare p010le overlay eof_action=pass:repeatlast=0 yuva420p 1920 1080
compare yuv420p overlay 64:64:repeatlast=0 yuva420p 256 128
